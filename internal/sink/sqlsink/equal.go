package sqlsink

import (
	"encoding/json"
	"maps"
	"math/big"
	"slices"
	"strings"
)

// This file is for a dialect's Compare: what a target's type does to a value without changing it.

// Rescaled drops the zeros beyond so many digits after the point.
func Rescaled(text string, scale int) string {
	whole, fraction, _ := strings.Cut(text, ".")
	if len(fraction) < scale || strings.Trim(fraction[scale:], "0") != "" {
		return text
	}
	return strings.TrimSuffix(whole+"."+fraction[:scale], ".")
}

// SameJSON reports whether two texts are the same document.
func SameJSON(a, b string) bool { return sameJSON(parseJSON(a), parseJSON(b)) }

// parseJSON keeps numbers as text. What is not JSON comes back as bytes, which equal nothing.
func parseJSON(text string) (document any) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	if decoder.Decode(&document) != nil || decoder.More() {
		return []byte(text)
	}
	return document
}

// sameJSON compares numbers by their exact values, as servers and other tools' records print them differently.
func sameJSON(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, ok := b.(map[string]any)
		return ok && maps.EqualFunc(a, b, sameJSON)
	case []any:
		b, ok := b.([]any)
		return ok && slices.EqualFunc(a, b, sameJSON)
	case json.Number:
		b, _ := b.(json.Number)
		left, leftOK := new(big.Rat).SetString(a.String())
		right, rightOK := new(big.Rat).SetString(b.String())
		return leftOK && rightOK && left.Cmp(right) == 0
	case []byte:
		return false
	}
	return a == b
}
