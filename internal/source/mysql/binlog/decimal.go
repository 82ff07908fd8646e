package binlog

import (
	"bytes"

	"github.com/binwake/binwake/internal/change"
)

// A DECIMAL is stored as big-endian groups of nine digits, with a shorter group at either end. Its first bit is
// flipped, and a negative one has every bit flipped besides.

const groupDigits = 9

// decimalBytes is the room for the digits on one side of the point.
func decimalBytes(digits int) int { return max(0, digits/groupDigits*4+(digits%groupDigits+1)/2) }

// appendDecimal writes a stored DECIMAL as MySQL does.
func appendDecimal(out []byte, c *change.Column, stored []byte) []byte {
	var flip byte
	if stored[0]&0x80 == 0 {
		flip = 0xFF
		out = append(out, '-')
	}
	read := 0
	appendGroup := func(digits int) {
		n := 0
		for range decimalBytes(digits) {
			b := stored[read] ^ flip
			if read == 0 {
				b ^= 0x80
			}
			n = n<<8 | int(b)
			read++
		}
		out = append(out, "000000000"[:digits]...)
		putDigits(out[len(out)-digits:], n)
	}
	start, whole := len(out), c.Length-c.Scale
	appendGroup(whole % groupDigits)
	for range whole / groupDigits {
		appendGroup(groupDigits)
	}
	out = append(out[:start], bytes.TrimLeft(out[start:], "0")...)
	if len(out) == start {
		out = append(out, '0')
	}
	if c.Scale > 0 {
		out = append(out, '.')
	}
	for range c.Scale / groupDigits {
		appendGroup(groupDigits)
	}
	appendGroup(c.Scale % groupDigits)
	return out
}
