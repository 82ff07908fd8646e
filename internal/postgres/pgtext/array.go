package pgtext

import (
	"strings"

	"github.com/binwake/binwake/internal/change"
)

// parseArray returns a List. A list has no bounds, so an array that does not count from 1 stays text.
func parseArray(text string, element Parse) (change.Value, error) {
	if strings.HasPrefix(text, "[") {
		return parseText(text)
	}
	list, rest, err := cutList(text, element)
	if err == nil && rest != "" {
		err = ErrForm
	}
	return list, err
}

// cutList reads from an opening brace to the one that closes it.
func cutList(text string, parse Parse) (list change.Value, rest string, err error) {
	rest, opened := strings.CutPrefix(text, "{")
	if !opened {
		return list, "", ErrForm
	}
	var elements change.Row
	for !strings.HasPrefix(rest, "}") {
		var element change.Value
		element, rest, err = cutElement(rest, parse)
		if err != nil {
			return list, "", err
		}
		elements = append(elements, element)
		rest = strings.TrimPrefix(rest, ",")
	}
	return change.ListValue(elements), rest[1:], nil
}

func cutElement(text string, parse Parse) (element change.Value, rest string, err error) {
	switch {
	case strings.HasPrefix(text, "{"):
		return cutList(text, parse)
	case strings.HasPrefix(text, `"`):
		return cutQuoted(text, parse)
	}
	end := strings.IndexAny(text, ",}")
	if end <= 0 {
		return element, "", ErrForm
	}
	if text[:end] != "NULL" {
		element, err = parse(text[:end])
	}
	return element, text[end:], err
}

func cutQuoted(text string, parse Parse) (element change.Value, rest string, err error) {
	var plain strings.Builder
	for i := 1; i < len(text); i++ {
		if text[i] == '"' {
			element, err = parse(plain.String())
			return element, text[i+1:], err
		}
		if text[i] == '\\' && i+1 < len(text) {
			i++
		}
		plain.WriteByte(text[i])
	}
	return element, "", ErrForm
}
