package scramble

import (
	"encoding/hex"
	"math/big"
	"regexp"
	"slices"
	"strings"
)

const (
	// runLength is how many bytes or letters are permuted as one number. A longer value takes several, each
	// with the one before as its tweak, so that the time grows only with the length.
	runLength = 128
	uuidBytes = 16
)

// bytes keeps the length. Sixteen bytes are masked as a UUID is.
func (p permuter) bytes(data string) (string, bool) {
	if len(data) == uuidBytes {
		return string(p.uuid([]byte(data))), true
	}
	out := []byte(data)
	previous := ""
	for run := range slices.Chunk(out, runLength) {
		in := string(run)
		n := new(big.Int).SetBytes(run)
		p.permute(n, new(big.Int).Lsh(one, uint(8*len(run))), "bytes"+previous)
		n.FillBytes(run)
		previous = p.masked(in, string(run))
	}
	return string(out), true
}

// uuid keeps the bits of the version and the variant. It changes its argument.
func (p permuter) uuid(id []byte) []byte {
	const version, variant = 6, 8
	places := make([]place, len(id))
	for i := range id {
		radix := 1 << 8
		switch i {
		case version:
			radix = 1 << 4
		case variant:
			radix = 1 << 6
		}
		places[i] = place{int(id[i]) % radix, radix}
		id[i] -= byte(places[i].digit)
	}
	p.permutePlaces(new(big.Int), one, places, "uuid"+string(id))
	for i, place := range places {
		id[i] += byte(place.digit)
	}
	return id
}

var uuidForm = regexp.MustCompile(`^[[:xdigit:]]{8}(?:-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12} *$`)

// uuidText is uuid for text of uuidForm, and gives lower case.
func (p permuter) uuidText(text string) string {
	const length = 36
	id, _ := hex.DecodeString(strings.ReplaceAll(text[:length], "-", ""))
	digits := hex.EncodeToString(p.uuid(id))
	return strings.Join([]string{digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]}, "-") + text[length:]
}
