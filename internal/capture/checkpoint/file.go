package checkpoint

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/google/renameio/v2"

	"github.com/binwake/binwake/internal/problem"
)

// File keeps the state in the data directory. It is one JSON object of entries, and then a line with an object
// for each commit since, in which null removes a key.
type File struct{ DataDir string }

func (f File) path() string { return filepath.Join(f.DataDir, "state.json") }

// Read returns the last state that was written, which is empty at first.
func (f File) Read(ctx context.Context) (Entries, error) {
	reader := &fileReader{path: f.path()}
	defer reader.Close()
	return reader.Read(ctx)
}

// Remove deletes the state.
func (f File) Remove() error { return os.Remove(f.path()) }

// fileReader follows the file, so each Read parses only what is new.
type fileReader struct {
	path string

	mu sync.Mutex
	// file stays open, so that its successor cannot get the same inode.
	file    *os.File
	parsed  int64
	entries Entries
}

func (r *fileReader) Close() {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.forget()
}

func (r *fileReader) forget() {
	_ = r.file.Close() // it may be nil
	r.file = nil
	r.parsed = 0
	r.entries = Entries{}
}

func (r *fileReader) Read(context.Context) (Entries, error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if err := r.refresh(); err != nil {
		r.forget()
		if !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return maps.Clone(r.entries), nil
}

func (r *fileReader) refresh() error {
	current, err := os.Stat(r.path)
	if err != nil {
		return err
	}
	if open, err := r.file.Stat(); err != nil || !os.SameFile(open, current) || current.Size() < r.parsed {
		r.forget()
		r.file, err = os.Open(r.path)
		if err != nil {
			return err
		}
	}
	if _, err := r.file.Seek(r.parsed, io.SeekStart); err != nil {
		return err
	}
	data, err := io.ReadAll(r.file)
	if err != nil {
		return err
	}
	if err := r.parse(data); err != nil {
		return problem.Errorf(restoreState, "%s is damaged: %w", r.path, err)
	}
	return nil
}

// parse leaves out a last line that is not whole. It is being written, or its commit never ended.
func (r *fileReader) parse(data []byte) error {
	if r.parsed == 0 {
		decoder := json.NewDecoder(bytes.NewReader(data))
		if err := decoder.Decode(&r.entries); err != nil {
			return err
		}
		if r.entries == nil {
			return errors.New("it holds no object")
		}
		r.parsed = decoder.InputOffset()
		data = data[r.parsed:]
	}
	for {
		line, rest, whole := bytes.Cut(data, []byte("\n"))
		if !whole {
			return nil
		}
		var changes Entries
		if err := json.Unmarshal(line, &changes); err != nil && len(bytes.TrimSpace(line)) > 0 {
			if len(rest) == 0 {
				return nil
			}
			return err
		}
		for key, value := range changes {
			if string(value) == "null" {
				changes[key] = nil
			}
		}
		r.entries.Apply(changes)
		r.parsed += int64(len(line)) + 1
		data = rest
	}
}

const (
	// leastGrowth is how much a small file may grow before it is written anew.
	leastGrowth = 256 << 10
	// historyLimit is how long the file keeps entries that were replaced. Some hold keys of rows.
	historyLimit = time.Minute
)

// FileWriter makes a commit cost what it changes, and not what the state holds.
type FileWriter struct {
	File
	// The file had wholeSize bytes when it was last written whole, and has size now. That is 0 after a failure.
	written         time.Time
	wholeSize, size int64
}

// Write stores a state that differs from the last by some changes, and returns once it is on disk.
func (w *FileWriter) Write(state, changes Entries) error {
	size := w.size
	w.size = 0
	info, err := os.Stat(w.path())
	intact := size > 0 && err == nil && info.Size() == size
	if !intact || size > 2*w.wholeSize+leastGrowth || time.Since(w.written) > historyLimit {
		return w.replace(state)
	}
	file, err := os.OpenFile(w.path(), os.O_WRONLY|os.O_APPEND, 0)
	if err != nil {
		return err
	}
	n, err := file.Write(changes.object(""))
	if err := errors.Join(err, file.Sync(), file.Close()); err != nil {
		return err
	}
	w.size = size + int64(n)
	return nil
}

func (w *FileWriter) replace(state Entries) error {
	data := state.object("\n")
	if err := renameio.WriteFile(w.path(), data, 0o600, renameio.WithTempDir(w.DataDir)); err != nil {
		return err
	}
	// Until the folder is synced, a power cut could bring back a state from before a version.
	folder, err := os.Open(w.DataDir)
	if err != nil {
		return err
	}
	if err := errors.Join(folder.Sync(), folder.Close()); err != nil {
		return err
	}
	w.written = time.Now()
	w.wholeSize = int64(len(data))
	w.size = w.wholeSize
	return nil
}

// object returns the entries as JSON, with some white space around each, and a line ending.
func (e Entries) object(space string) []byte {
	data := []byte("{")
	for i, key := range slices.Sorted(maps.Keys(e)) {
		if i > 0 {
			data = append(data, ',')
		}
		value := e[key]
		if value == nil {
			value = json.RawMessage("null")
		}
		data = fmt.Appendf(data, "%s%s:%s", space, marshal(key), value)
	}
	return append(data, space+"}\n"...)
}
