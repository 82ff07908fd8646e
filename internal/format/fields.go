package format

import (
	"encoding/base64"
	"errors"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/jsonscan"
)

// MaxColumns is MySQL's limit.
const MaxColumns = 4096

var errValue = errors.New(`a column's value is not null, a number, a string or {"base64":…}`)

// FieldReader reads flat JSON objects. It is quickest when they repeat the same members.
type FieldReader struct {
	names []string
	spare []change.Value
}

// Read reads an object, or null for none.
func (r *FieldReader) Read(s *jsonscan.Scanner) Fields {
	if s.Null() {
		return Fields{}
	}
	if len(r.spare) < len(r.names) {
		r.spare = make([]change.Value, 64*len(r.names))
	}
	names, values := r.names, r.spare[:0:len(r.names)]
	r.spare = r.spare[len(r.names):]
	for s.Enter('{'); s.More('}'); {
		if name, at := s.Key(), len(values); at >= len(names) || names[at] != name {
			if len(names) > at {
				names = slices.Clone(names[:at])
			} else if at == len(r.names) {
				names = slices.Clip(names)
			}
			if names = append(names, name); at >= MaxColumns {
				s.Fail(errors.New("a row has more than 4096 columns"))
			}
		}
		values = append(values, readValue(s))
	}
	r.names = names[:len(values)]
	return Fields{Names: r.names, Values: values}
}

func readValue(s *jsonscan.Scanner) change.Value {
	switch s.Peek() {
	case '"':
		return change.TextValue(s.String())
	case 'n':
		s.Null()
		return change.Value{}
	case '{':
		if s.Enter('{'); s.More('}') && s.Key() == "base64" {
			if raw, err := base64.StdEncoding.DecodeString(s.String()); err == nil && !s.More('}') {
				return change.BytesValue(string(raw))
			}
		}
	case '[', 't', 'f':
	default:
		return change.NumberValue(s.Number())
	}
	s.Fail(errValue)
	return change.Value{}
}

// SameNames reports whether two lists of names are equal, at once if they are one list.
func SameNames(a, b []string) bool {
	return len(a) == len(b) && (len(a) == 0 || &a[0] == &b[0] || slices.Equal(a, b))
}
