package config

import (
	"cmp"
	"errors"
	"strconv"
	"strings"
	"time"
)

// Audit is the comparison that runs in the background.
type Audit struct {
	Off bool `yaml:"-"`
	// Share is the most that it takes of one connection's time, on each server.
	Share Share `yaml:"share"`
	// Interval is the least time between two comparisons of a table that is equal.
	Interval Duration `yaml:"interval"`
	Repair   bool     `yaml:"repair"`
}

// UnmarshalText implements encoding.TextUnmarshaler, for `audit: off`.
func (a *Audit) UnmarshalText(text []byte) error {
	switch strings.ToLower(string(text)) {
	case "off", "false":
		a.Off = true
	case "on", "true":
	default:
		return errors.New("must be off, or hold the settings share, interval and repair")
	}
	return nil
}

func (a *Audit) complete() {
	a.Share = cmp.Or(a.Share, 0.02)
	a.Interval = cmp.Or(a.Interval, Duration(time.Minute))
}

// Share is a part of a whole, such as 2% or 0.02.
type Share float64

// UnmarshalText implements encoding.TextUnmarshaler.
func (s *Share) UnmarshalText(text []byte) error {
	digits, percent := strings.CutSuffix(string(text), "%")
	share, err := strconv.ParseFloat(strings.TrimSpace(digits), 64)
	if percent {
		share /= 100
	}
	if inRange := share >= 0.0001 && share <= 1; err != nil || !inRange {
		return errors.New("is not a share from 0.01% to 100%; write it like 2%")
	}
	*s = Share(share)
	return nil
}
