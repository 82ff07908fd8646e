package request

import (
	"bytes"
	"encoding/json"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/golden"
)

func TestFormat1IsReadWhole(t *testing.T) {
	for line := range bytes.Lines(golden.Read(t, "format1.jsonl")) {
		if again, err := json.Marshal(Decode(&kgo.Record{Value: line})); err != nil || !bytes.Equal(again, bytes.TrimSpace(line)) {
			t.Errorf("%s is read as %s, %v", line, again, err)
		}
	}
	if request := Decode(&kgo.Record{Value: []byte(`{"format":2,"resync":{}}`), Offset: 3}); request != (Request{Offset: 3}) {
		t.Errorf("a request of a later format is read as %+v", request)
	}
}
