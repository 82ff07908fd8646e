// Package problem is what binwake tells a person: what is wrong, and what cures it.
//
// The two travel as one value from where a fault is found to where it is shown, so nothing has to
// find a cure in an error's text. Every Kind has a case in tests/cures, which builds the problem,
// carries out its cure, and ends equal and healthy.
package problem

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"time"
)

// Kind names a problem that `binwake status` can print.
type Kind string

// Problem is something that needs a person. It is also an error.
type Problem struct {
	// Kind is empty in advice about an error. Whoever shows that gives it one: see Of.
	Kind   Kind   `json:"kind"`
	Reason string `json:"reason"`
	// Cure is the steps to take, joined by ", then ". A command or a statement ends its step, so it can be pasted.
	Cure string `json:"cure"`
	// Alternative is another way out, for a difference that is wanted.
	Alternative string `json:"alternative,omitempty"`
	// Detail is what a server said of a row. It may quote values, so it is no part of the error's text.
	Detail string `json:"detail,omitempty"`
	// Since is the earliest time at which it is known to have held. It is zero if nothing has kept one.
	Since time.Time `json:"since,omitzero"`

	cause error
}

// Finding is a problem that a check has found.
type Finding struct {
	Problem
	// Warning says that it keeps no row from being copied yet, or may be meant so.
	Warning bool
}

// New returns a problem.
func New(kind Kind, reason, cure string) *Problem {
	return &Problem{Kind: kind, Reason: reason, Cure: cure}
}

// Wrap returns a problem whose reason is an error.
func Wrap(kind Kind, cause error, cure string) *Problem {
	return &Problem{Kind: kind, Reason: cause.Error(), Cure: cure, cause: cause}
}

// Errorf is fmt.Errorf for an error with a cure and no kind of its own.
func Errorf(cure, format string, args ...any) error {
	return Wrap("", fmt.Errorf(format, args...), cure)
}

// Or adds another way out.
func (p *Problem) Or(alternative string) *Problem {
	p.Alternative = alternative
	return p
}

// Dated sets Since.
func (p *Problem) Dated(since time.Time) *Problem {
	p.Since = since
	return p
}

func (p *Problem) Error() string { return p.Reason + "; " + p.Cure }
func (p *Problem) Unwrap() error { return p.cause }

// Of returns the problem that an error is or wraps, with the context that was added around it.
// The given kind and cure stand in for those that the error lacks.
func Of(err error, kind Kind, cure string) *Problem {
	found := Problem{Reason: err.Error(), cause: err}
	// The outermost cure wins, as whoever added it knew the most. Inner ones leave the reason.
	for rest := err; ; {
		inner, ok := errors.AsType[*Problem](rest)
		if !ok {
			break
		}
		found.Reason = strings.Replace(found.Reason, "; "+inner.Cure, "", 1)
		found.Kind = cmp.Or(found.Kind, inner.Kind)
		found.Detail = cmp.Or(found.Detail, inner.Detail)
		if found.Cure == "" {
			found.Cure, found.Alternative = inner.Cure, inner.Alternative
		}
		rest = inner.cause
	}
	found.Kind = cmp.Or(found.Kind, kind)
	found.Cure = cmp.Or(found.Cure, cure)
	return &found
}
