package web

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"net/http"
	"strconv"
	"time"
	"unicode"
	"unicode/utf8"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/kafka/largerecord"
)

const maxRecords = 30

// recent is a table's last records, the newest first.
type recent struct {
	// Version changes with each new record. Records is nil for a request that had this version already.
	Version string    `json:"version"`
	Records []heading `json:"records"`
}

// heading says which record one is. Its offset is text, as JavaScript would round a large number.
type heading struct {
	Topic     string    `json:"topic"`
	Partition int32     `json:"partition"`
	Offset    int64     `json:"offset,string"`
	Time      time.Time `json:"time"`
	Key       string    `json:"key"`
	Op        string    `json:"op"`
	Bytes     int       `json:"bytes"`
}

// record is one with its values.
type record struct {
	heading
	Fields []field `json:"fields"`
}

func tailOf(r *http.Request) control.Tail {
	return control.Tail{Table: r.URL.Query().Get("table"), Sink: r.URL.Query().Get("sink")}
}

// records reads none while the topic stands still.
func (s *site) records(r *http.Request) (recent, error) {
	ctl := s.Control()
	ends, err := ctl.RecordEnds(r.Context(), tailOf(r))
	if err != nil {
		return recent{}, err
	}
	answer := recent{Version: fmt.Sprintf("%.8x", sha256.Sum256(fmt.Append(nil, ends)))}
	if answer.Version == r.URL.Query().Get("version") {
		return answer, nil
	}
	bare, err := ctl.HoldsBareValues(r.Context(), tailOf(r))
	if err != nil {
		return recent{}, err
	}
	fetched, err := ctl.LastRecords(r.Context(), ends, maxRecords)
	answer.Records = []heading{}
	for _, each := range fetched {
		op, _ := recordReader{bare}.read(each.Value)
		answer.Records = append(answer.Records, headingOf(each, op))
	}
	return answer, err
}

// record has the whole of the field that the request names, and of the others what is short or has changed.
func (s *site) record(r *http.Request) (record, error) {
	query := r.URL.Query()
	partition, partitionErr := strconv.ParseInt(query.Get("partition"), 10, 32)
	offset, offsetErr := strconv.ParseInt(query.Get("offset"), 10, 64)
	if partitionErr != nil || offsetErr != nil {
		return record{}, &config.Error{Message: "the request needs a partition and an offset, as numbers"}
	}
	ctl := s.Control()
	fetched, err := ctl.Record(r.Context(), tailOf(r), query.Get("topic"), int32(partition), offset)
	if err != nil {
		return record{}, err
	}
	bare, err := ctl.HoldsBareValues(r.Context(), tailOf(r))
	if err != nil {
		return record{}, err
	}
	op, members := recordReader{bare}.read(fetched.Value)
	shown := record{heading: headingOf(fetched, op), Fields: []field{}}
	for _, m := range members {
		shown.Fields = append(shown.Fields, fieldOf(m, query.Has("whole") && m.name == query.Get("whole")))
	}
	return shown, nil
}

func headingOf(r *kgo.Record, op string) heading {
	if _, isLarge := largerecord.PointerIn(r.Value); isLarge {
		op = "large"
	}
	key, _ := opening([]rune(keyText(r.Key)), shownRunes)
	return heading{
		Topic: r.Topic, Partition: r.Partition, Offset: r.Offset, Time: r.Timestamp,
		Key: key, Op: op, Bytes: largerecord.SizeOf(r.Value),
	}
}

// keyText leaves out a key's schema, which would fill its line. A key that is no text is spelled in hexadecimal.
func keyText(key []byte) string {
	key = withoutSchema(key)
	unprintable := func(r rune) bool { return unicode.IsControl(r) && !unicode.IsSpace(r) }
	if !utf8.Valid(key) || bytes.ContainsFunc(key, unprintable) {
		return fmt.Sprintf("%#x", key)
	}
	return string(key)
}
