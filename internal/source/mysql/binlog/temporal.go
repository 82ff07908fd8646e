package binlog

import (
	"time"

	"github.com/binwake/binwake/internal/change"
)

// appendTemporal writes a stored DATE, DATETIME or TIMESTAMP as MySQL does, the last in UTC.
func appendTemporal(out []byte, c *change.Column, stored uint64) []byte {
	fractionBytes := (c.Scale + 1) / 2
	whole, fraction := int64(stored>>(8*fractionBytes)), int(stored&(1<<(8*fractionBytes)-1))
	var year, month, day, hour, minute, second int
	length := len("2006-01-02 15:04:05") + min(c.Scale, 1) + c.Scale
	switch {
	case c.Native.Type == "date":
		year, month, day, length = int(whole>>9&0x7FFF), int(whole>>5&15), int(whole&31), len("2006-01-02")
	case c.Native.Type == "datetime":
		months := int(whole >> 22 & 0x1FFFF)
		year, month, day = months/13, months%13, int(whole>>17&31)
		hour, minute, second = int(whole>>12&31), int(whole>>6&63), int(whole&63)
	case whole != 0:
		t := time.Unix(whole, 0).UTC()
		y, m, d := t.Date()
		year, month, day = y, int(m), d
		hour, minute, second = t.Clock()
	}
	start := len(out)
	out = append(out, "0000-00-00 00:00:00.000000"...)
	text := out[start:]
	putDigits(text[:4], year)
	putDigits(text[5:7], month)
	putDigits(text[8:10], day)
	putDigits(text[11:13], hour)
	putDigits(text[14:16], minute)
	putDigits(text[17:19], second)
	putDigits(text[20:20+2*fractionBytes], fraction)
	return out[:start+length]
}

func putDigits(field []byte, n int) {
	for i := len(field) - 1; i >= 0; i, n = i-1, n/10 {
		field[i] = '0' + byte(n%10)
	}
}
