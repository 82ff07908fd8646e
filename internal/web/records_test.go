package web

import (
	"fmt"
	"testing"

	"github.com/twmb/franz-go/pkg/kgo"
)

func TestEveryFormatShowsBeforeAndAfter(t *testing.T) {
	const want = `update [{id 18446744073709551615 18446744073709551615 false} {a null "x" true}]`
	const before, after = `{"id":18446744073709551615,"a":null}`, `{"id":18446744073709551615,"a":"x"}`
	for _, value := range []string{
		`{"op":"u","before":` + before + `,"after":` + after + `}`,
		`{"schema":{},"payload":{"op":"u","before":` + before + `,"after":` + after + `}}`,
		`{"type":"update","data":` + after + `,"old":{"a":null}}`,
		`{"type":"UPDATE","data":[` + after + `],"old":[{"a":null}]}`,
	} {
		if shown := show(&kgo.Record{Value: []byte(value)}); fmt.Sprint(shown.Op, " ", shown.Fields) != want {
			t.Errorf("%s shows as %+v", value, shown)
		}
	}
	if shown := show(&kgo.Record{Value: []byte(`{"after":`)}); shown.Raw != `{"after":` {
		t.Errorf("a broken record shows as %+v", shown)
	}
}
