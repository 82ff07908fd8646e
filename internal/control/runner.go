package control

import (
	"context"
	"errors"
	"time"

	"github.com/binwake/binwake/internal/kafka/request"
	"github.com/binwake/binwake/internal/problem"
)

// Some work needs a sink's mappings to stand still. A command leaves that to the sink's runner in `binwake run`,
// and the two talk through the control topic.

const (
	// answerLimit is how long to wait for a runner.
	answerLimit    = 2 * time.Minute
	answerInterval = 50 * time.Millisecond
)

// AskRunner sends a request for a sink's runner, and waits until that has carried it out.
func (c *Control) AskRunner(ctx context.Context, r request.Request) error {
	offset, err := c.send(ctx, r)
	if err != nil {
		return err
	}
	for deadline := time.Now().Add(answerLimit); time.Now().Before(deadline); {
		later, err := c.requests(ctx, offset)
		switch answer := answerTo(later, offset); {
		case err != nil:
			return err
		case answer != nil && answer.Error != "":
			return errors.New(answer.Error)
		case answer != nil:
			return nil
		}
		if sleep(ctx, answerInterval) != nil {
			return errors.New("stopped waiting; the request still stands")
		}
	}
	return problem.Errorf("on AWS, give the command --stack; for a sink that is new in the file, run binwake reload",
		"no binwake run took up the request, which is kept and will be carried out when one runs the sink")
}

func answerTo(requests []request.Request, offset int64) *request.Answer {
	for _, r := range requests {
		if r.Answer != nil && r.Answer.Offset == offset {
			return r.Answer
		}
	}
	return nil
}

// ServeRequests has a sink's runner carry out those that are still open, and answers each with the outcome.
func (c *Control) ServeRequests(ctx context.Context, sinkName string, serve func(request.Request) error) error {
	requests, err := c.requests(ctx, 0)
	if err != nil {
		return err
	}
	for i, r := range requests {
		if r.Sink() != sinkName || answerTo(requests[i:], r.Offset) != nil {
			continue
		}
		answer := &request.Answer{Offset: r.Offset}
		if failure := serve(r); failure != nil {
			answer.Error = failure.Error()
		}
		if _, err := c.send(ctx, request.Request{Answer: answer}); err != nil {
			return err
		}
	}
	return nil
}
