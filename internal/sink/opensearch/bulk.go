package opensearch

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strconv"

	"github.com/binwake/binwake/internal/format/jsonscan"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink/budget"
)

const (
	// bulkBytes is half of what the smallest domains of Amazon OpenSearch Service take in one request.
	bulkBytes  = 5 << 20
	maxIDBytes = 512
	// sharedBytes is the size from which a body gets a buffer of its own, so that none has to grow around it.
	sharedBytes = 64 << 10
	// lineBytes is about what an action's line and a stamp take.
	lineBytes = 256
)

// documentID replaces an ID that is empty or too long with its digest, as it would fail the whole request.
func documentID(id string) string {
	if id == "" || len(id) > maxIDBytes {
		return "sha256:" + digest([]byte(id))
	}
	return id
}

// PlaceOf implements document.Placer.
func (*store) PlaceOf(id string) string { return documentID(id) }

// write is one item of a bulk request, and its outcome.
type write struct {
	address
	// version is an external one. Without it, the write is not conditional.
	version int64
	// body appends the document, which has about size bytes. It is nil in a delete.
	body func(out []byte) []byte
	size int
	// isRepeated says that the server has parsed the document before.
	isRepeated bool

	// refusal is why the index will never take the document.
	refusal error
	// conflicts says that the index has that version or a higher one, and current which, if the server has said.
	conflicts bool
	current   int64
}

// destination is where writes go.
type destination struct {
	*index
	pipeline string
}

// bulkBody returns a request, in parts.
func bulkBody(writes []*write) (parts [][]byte) {
	var open []byte
	for _, w := range writes {
		open = w.appendAction(open)
		switch {
		case w.body == nil:
			continue
		case w.size < sharedBytes:
			open = w.body(open)
		default:
			parts = append(parts, open, w.body(make([]byte, 0, w.size+lineBytes)))
			open = nil
		}
		open = append(open, '\n')
	}
	return append(parts, open)
}

func (w *write) appendAction(out []byte) []byte {
	action := `{"index":{"_id":`
	if w.body == nil {
		action = `{"delete":{"_id":`
	}
	out = jsonscan.AppendString(append(out, action...), w.ID)
	if w.Routing != "" {
		out = jsonscan.AppendString(append(out, `,"routing":`...), w.Routing)
	}
	if w.version != 0 {
		out = strconv.AppendInt(append(out, `,"version_type":"external","version":`...), w.version, 10)
	}
	return append(out, "}}\n"...)
}

// writeAll sends requests of about bulkBytes.
func (s *store) writeAll(ctx context.Context, to destination, writes []*write) error {
	var start, size int
	for i, w := range writes {
		size += lineBytes + len(w.ID) + w.size
		if size < bulkBytes && i < len(writes)-1 {
			continue
		}
		if err := s.writeSlice(ctx, to, writes[start:i+1]); err != nil {
			return err
		}
		start = i + 1
		size = 0
	}
	return nil
}

var errTooLarge = errors.New("the row is larger than the cluster takes in one request; " +
	"raise http.max_content_length, or leave its large column out")

// writeSlice sends one request's writes. If the cluster finds them too many, it halves them until they fit.
func (s *store) writeSlice(ctx context.Context, to destination, slice []*write) error {
	err := retryThrottled(ctx, func() (err error) {
		slice, err = s.bulk(ctx, to, slice)
		return err
	})
	switch half := len(slice) / 2; {
	case !refusedWith(err, http.StatusRequestEntityTooLarge):
		return err
	case half == 0:
		slice[0].refusal = errTooLarge
		return nil
	default:
		if err := s.writeSlice(ctx, to, slice[:half]); err != nil {
			return err
		}
		return s.writeSlice(ctx, to, slice[half:])
	}
}

// outcome is the server's answer to one write.
type outcome struct {
	Index  string `json:"_index"`
	ID     string `json:"_id"`
	Status int
	Error  *refusal
}

var errReplaced = problem.Errorf("if an ingest pipeline sets _index or _id, remove that step",
	"a document went to another index or id than it was sent to")

// bulk sends one request. With an error, it returns the writes that are still to do.
func (s *store) bulk(ctx context.Context, to destination, slice []*write) (rest []*write, err error) {
	var reply struct {
		Items []struct{ Index, Delete outcome }
	}
	path := to.bulkPath(slice)
	if err := s.send(ctx, http.MethodPost, path, "application/x-ndjson", bulkBody(slice), &reply); err != nil {
		return slice, err
	}
	if len(reply.Items) != len(slice) {
		return slice, problem.Errorf("check the sink's url",
			"the cluster answered for %d of %d documents", len(reply.Items), len(slice))
	}
	for i, item := range reply.Items {
		o := item.Index
		if slice[i].body == nil {
			o = item.Delete
		}
		failure := slice[i].conclude(to.index, o)
		if failure == nil {
			continue
		}
		rest = append(rest, slice[i])
		// Any other failure counts before a 429, which would only have the documents sent again.
		if err == nil || o.Status != http.StatusTooManyRequests {
			err = fmt.Errorf("writing to index %s: %w", to.index, failure)
		}
	}
	return rest, err
}

func (to destination) bulkPath(slice []*write) string {
	path := to.path() + "/_bulk?filter_path=items.*._index,items.*._id,items.*.status,items.*.error.type"
	longest := 0
	for _, w := range slice {
		if !w.isRepeated {
			longest = max(longest, w.size)
		}
	}
	if longest <= budget.OfProcess().Batch() { // the reason for a value that does not parse may quote all of it
		path += ",items.*.error.reason"
	}
	if to.pipeline != "" {
		path += "&pipeline=" + url.QueryEscape(to.pipeline)
	}
	return path
}

var currentVersion = regexp.MustCompile(`current version \[(\d+)\] is higher or equal to the one provided \[\d+\]$`)

// conclude notes a write's outcome, and returns the failure if it is worth another try.
func (w *write) conclude(ix *index, o outcome) error {
	wentAstray := o.Index != "" && o.Index != ix.name && o.Index != ix.reachedAs || o.ID != "" && o.ID != w.ID
	switch {
	case wentAstray:
		return errReplaced
	case o.Error == nil:
		return nil
	case o.Status == http.StatusConflict:
		w.conflicts = true
		if found := currentVersion.FindStringSubmatch(o.Error.Reason); found != nil {
			w.current, _ = strconv.ParseInt(found[1], 10, 64)
		}
		return nil
	}
	o.Error.Status = o.Status
	if !o.Error.blamesDocument() {
		return o.Error
	}
	w.refusal = o.Error
	return nil
}
