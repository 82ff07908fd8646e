package controlfn

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"

	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/kafka/request"
)

// RewindCall pauses a sink's event source mappings, rewinds it, and resumes those that it paused, even if that failed.
var RewindCall = control.Expose("rewind", rewind)

//nolint:revive // the shape of a method
func rewind(c *control.Control, ctx context.Context, r request.Replay) (_ control.None, err error) {
	m, err := openMappings()
	if err != nil {
		return control.None{}, err
	}
	var groups []string
	for _, table := range r.Tables {
		groups = append(groups, c.Cluster.Group(r.Sink, table))
	}
	defer func() { err = errors.Join(err, m.enable(context.WithoutCancel(ctx), m.disabled)) }()
	ctx, cancel := context.WithTimeout(ctx, disableLimit)
	defer cancel()
	if err := m.disableAll(ctx, func(group string) bool { return slices.Contains(groups, group) }); err != nil {
		return control.None{}, err
	}
	// A group takes offsets from outside only once its pollers have left it.
	return control.None{}, retry(ctx, func() error { return c.Rewind(ctx, r) }, func(err error) bool {
		return errors.Is(err, kerr.UnknownMemberID) || errors.Is(err, kerr.RebalanceInProgress)
	})
}
