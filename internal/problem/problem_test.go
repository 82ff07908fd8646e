package problem

import (
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestOfFindsTheCureWhateverTheTextHolds(t *testing.T) {
	inner := Wrap("inner", fmt.Errorf("a; b: %w", io.EOF), "do this; or that")
	for name, c := range map[string]struct {
		err                error
		kind, reason, cure string
	}{
		"no cure":  {errors.New("near 'x; y'"), "other", "near 'x; y'", "look"},
		"wrapped":  {fmt.Errorf("sink s: %w (twice)", inner), "inner", "sink s: a; b: EOF (twice)", "do this; or that"},
		"advice":   {Errorf("grant it", "denied: %w", io.EOF), "other", "denied: EOF", "grant it"},
		"two deep": {Errorf("wait", "table t: %w", inner), "inner", "table t: a; b: EOF", "wait"},
	} {
		got := Of(c.err, "other", "look")
		if string(got.Kind) != c.kind || got.Reason != c.reason || got.Cure != c.cure || !errors.Is(got, c.err) {
			t.Errorf("%s: got %#v", name, got)
		}
	}
}
