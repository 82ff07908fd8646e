package config

import (
	"errors"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"
)

// Duration is a time such as 90s, 12h or 7d.
type Duration time.Duration

// UnmarshalText implements encoding.TextUnmarshaler.
func (d *Duration) UnmarshalText(text []byte) error {
	parsed, err := time.ParseDuration(string(text))
	if digits, ok := strings.CutSuffix(string(text), "d"); ok {
		var days uint64
		days, err = strconv.ParseUint(digits, 10, 16)
		parsed = time.Duration(days) * 24 * time.Hour
	}
	if err != nil || parsed <= 0 {
		return errors.New("is not a length of time; write it like 90s, 12h or 7d")
	}
	*d = Duration(parsed)
	return nil
}

// Size is a number of bytes such as 512k, 64m or 50g, in powers of 1024.
type Size int64

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Size) UnmarshalText(text []byte) error {
	bytes, err := units.RAMInBytes(string(text))
	if err != nil || bytes <= 0 {
		return errors.New("is not a size; write it like 512k, 64m or 50g")
	}
	*s = Size(bytes)
	return nil
}

func (s Size) String() string { return units.BytesSize(float64(s)) }
