package pgtext

import (
	"encoding/hex"
	"strings"

	"github.com/binwake/binwake/internal/change"
)

// Format returns the text from which the server reads a value that is not NULL. The session's time zone has to be UTC.
func Format(c *change.Column, v change.Value) (string, error) {
	switch {
	case v.Kind == change.List:
		list, err := appendList(nil, c, v)
		return string(list), err
	case v.Kind == change.Bytes && (c.HoldsBytes() || c.Element == change.Binary):
		return `\x` + hex.EncodeToString([]byte(v.Data)), nil
	}
	return v.Data, nil
}

var elementEscaper = strings.NewReplacer(`\`, `\\`, `"`, `\"`)

// AppendElement appends a text as an array's element.
func AppendElement(out []byte, text string) []byte {
	out = append(out, '"')
	out = append(out, elementEscaper.Replace(text)...)
	return append(out, '"')
}

func appendList(out []byte, c *change.Column, list change.Value) ([]byte, error) {
	elements, err := list.Elements()
	if err != nil {
		return nil, ErrForm
	}
	out = append(out, '{')
	for i, element := range elements {
		if i > 0 {
			out = append(out, ',')
		}
		switch element.Kind {
		case change.Null:
			out = append(out, "NULL"...)
		case change.List:
			out, err = appendList(out, c, element)
			if err != nil {
				return nil, err
			}
		default:
			text, _ := Format(c, element) // only a list can fail
			out = AppendElement(out, text)
		}
	}
	return append(out, '}'), nil
}
