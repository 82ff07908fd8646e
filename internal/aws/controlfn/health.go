package controlfn

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/problem"
)

const (
	// healthLimit ends a look before the schedule starts the next.
	healthLimit = 4 * time.Minute
	// maxLogged bounds the problems in one line of log.
	maxLogged = 50
	// healthDirective names the metric, in CloudWatch's embedded metric format.
	healthDirective = `[{"Namespace":"binwake","Dimensions":[["Stack"]],"Metrics":[{"Name":"Healthy","Unit":"Count"}]}]`
)

// health is the schedule's line of log, which is also the metric that the stack's alarm watches.
type health struct {
	AWS struct {
		Timestamp         int64
		CloudWatchMetrics json.RawMessage
	} `json:"_aws"`
	Stack   string
	Healthy int
	// Problems has kinds and places only, since a reason may quote a row's key.
	Problems []string `json:",omitempty"`
}

// reportHealth answers the schedule. A status that cannot be had is unhealthy too.
func (f *Function) reportHealth(ctx context.Context, stack string) error {
	ctx, cancel := context.WithTimeout(ctx, healthLimit)
	defer cancel()
	line := health{Stack: stack}
	status, err := control.StatusCall.On(ctx, f, control.None{})
	switch {
	case err != nil:
		line.Problems = []string{"status failed; binwake status says why"}
	case status.Healthy:
		line.Healthy = 1
	default:
		line.Problems = problemKinds(status)
	}
	line.AWS.Timestamp = time.Now().UnixMilli()
	line.AWS.CloudWatchMetrics = json.RawMessage(healthDirective)
	if _, err := keepPausedCall.On(ctx, f, control.None{}); err != nil && line.Healthy == 1 {
		line.Healthy = 0
		line.Problems = []string{"a paused sink's mappings could not be disabled; run binwake pause again"}
	}
	return json.NewEncoder(f.Metrics).Encode(line)
}

func problemKinds(status *control.Status) (kinds []string) {
	add := func(place string, p *problem.Problem) {
		if p != nil && len(kinds) < maxLogged {
			kinds = append(kinds, fmt.Sprintf("%s: %s", place, p.Kind))
		}
	}
	add("capture", status.Capture.Problem)
	for _, warning := range status.Warnings {
		add("warning", &warning)
	}
	for _, table := range status.Tables {
		add(table.Table, table.Problem)
		for _, sink := range table.Sinks {
			for _, p := range sink.Problems {
				add(table.Table+" in "+sink.Sink, &p)
			}
		}
	}
	return slices.Compact(kinds)
}
