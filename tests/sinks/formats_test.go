//go:build sinks

package sinks

import (
	"bytes"
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/golden"
	"github.com/binwake/binwake/tests/rig"
)

// history leaves a row, a tombstone and a marker that waits for a partition.
func (h *target) history() {
	h.create(2)
	h.fill(2, "a")
	h.remove(0)
	h.flush()
	h.mark(change.Marker{Action: change.Mark})
	h.apply(h.take()[:1])
}

func (h *target) pin(name, stored string) {
	h.t.Helper()
	golden.Check(h.t, name, []byte(strings.ReplaceAll(stored, h.Table.Database, "shop")))
}

func TestStoredFormats(t *testing.T) {
	t.Parallel()
	t.Run("redis", func(t *testing.T) {
		h, client := newTarget(t, redisKind, ""), redisClient(t)
		h.history()
		var stored string
		for _, key := range slices.Sorted(slices.Values(client.Keys(t.Context(), "*"+h.Table.Database+"*").Val())) {
			if value, err := client.Get(t.Context(), key).Result(); err == nil {
				stored += fmt.Sprintln(key, value)
			} else {
				stored += fmt.Sprintln(key, client.HGetAll(t.Context(), key).Val())
			}
		}
		h.pin("redis-1.txt", stored)
	})
	t.Run("opensearch", func(t *testing.T) {
		h := newTarget(t, openSearchKind, "")
		h.history()
		h.pin("opensearch-1.txt", string(request(t, http.MethodGet, index(t, h.Table)+"/_doc/1?filter_path=_id,_version,_source", ""))+"\n"+
			string(request(t, http.MethodGet, index(t, h.Table)+"/_mapping?pretty", "")))
	})
	t.Run("s3", func(t *testing.T) {
		h := newTarget(t, s3Kind, "file_format: jsonl")
		h.history()
		dir, names := download(t, h.Table)
		listing := request(t, http.MethodGet, s3Address(t)+"/lake?prefix=cdc/_binwake/binwake%253A"+h.Table.Database, "")
		stored := string(regexp.MustCompile(`<Key>.*?</Key>`).Find(listing)) + "\n"
		for _, name := range names {
			zipped, err := os.ReadFile(filepath.Join(dir, name))
			rig.Must(t, err)
			reader, err := gzip.NewReader(bytes.NewReader(zipped))
			rig.Must(t, err)
			lines, err := io.ReadAll(reader)
			rig.Must(t, err)
			stored += name + "\n" + string(lines)
		}
		h.pin("s3-1.txt", stored)
	})
}
