package controlfn

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/lambda"
	"github.com/aws/aws-sdk-go-v2/service/lambda/types"
	"github.com/cenkalti/backoff/v5"

	"github.com/binwake/binwake/internal/aws/cloud"
)

// Together these stay within the control function's 15 minutes.
const (
	disableLimit = 9 * time.Minute
	enableLimit  = 4 * time.Minute
)

// mappings disables and enables event source mappings, which it selects by their consumer groups.
type mappings struct {
	lambda *lambda.Client
	// disabled lists those that disableAll found at work.
	disabled []string
}

func openMappings() (*mappings, error) {
	settings, err := cloud.Config()
	if err != nil {
		return nil, err
	}
	return &mappings{lambda: lambda.NewFromConfig(settings)}, nil
}

// find lists the selected mappings that are not in a state.
func (m *mappings) find(ctx context.Context, selects func(group string) bool, unless string) (ids []string, _ error) {
	existing, err := listMappings(ctx)
	for _, mapping := range existing {
		if selects(groupOf(mapping)) && aws.ToString(mapping.State) != unless {
			ids = append(ids, *mapping.UUID)
		}
	}
	return ids, err
}

var errStillEnabled = errors.New("it is not yet disabled")

// disableAll returns once Lambda says that the selected mappings are disabled.
func (m *mappings) disableAll(ctx context.Context, selects func(group string) bool) error {
	ids, err := m.find(ctx, selects, "Disabled")
	if err != nil {
		return err
	}
	for _, id := range ids {
		if err := m.set(ctx, id, false); err != nil {
			return fmt.Errorf("pausing event source mapping %s: %w", id, err)
		}
		m.disabled = append(m.disabled, id)
	}
	for _, id := range ids {
		if err := retry(ctx, func() error {
			mapping, err := m.lambda.GetEventSourceMapping(ctx, &lambda.GetEventSourceMappingInput{UUID: &id})
			if err == nil && aws.ToString(mapping.State) != "Disabled" {
				return errStillEnabled
			}
			return err
		}, func(err error) bool { return errors.Is(err, errStillEnabled) }); err != nil {
			return fmt.Errorf("pausing event source mapping %s: %w", id, err)
		}
	}
	return nil
}

func (m *mappings) enableAll(ctx context.Context, selects func(group string) bool) error {
	ids, err := m.find(ctx, selects, "Enabled")
	if err != nil {
		return err
	}
	return m.enable(ctx, ids)
}

func (m *mappings) enable(ctx context.Context, ids []string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, enableLimit)
	defer cancel()
	for _, id := range ids {
		if failure := m.set(ctx, id, true); failure != nil {
			err = errors.Join(err, fmt.Errorf("a mapping is still paused: %w; "+
				"run: aws lambda update-event-source-mapping --enabled --uuid %s", failure, id))
		}
	}
	return err
}

// set waits out an earlier change to the mapping.
func (m *mappings) set(ctx context.Context, id string, enabled bool) error {
	return retry(ctx, func() error {
		input := &lambda.UpdateEventSourceMappingInput{UUID: &id, Enabled: &enabled}
		_, err := m.lambda.UpdateEventSourceMapping(ctx, input)
		return err
	}, func(err error) bool { return errors.As(err, new(*types.ResourceInUseException)) })
}

func groupOf(mapping types.EventSourceMappingConfiguration) string {
	if msk := mapping.AmazonManagedKafkaEventSourceConfig; msk != nil {
		return aws.ToString(msk.ConsumerGroupId)
	}
	if own := mapping.SelfManagedKafkaEventSourceConfig; own != nil {
		return aws.ToString(own.ConsumerGroupId)
	}
	return ""
}

// retry repeats an attempt for as long as its error may pass and ctx lasts.
func retry(ctx context.Context, attempt func() error, passes func(error) bool) error {
	pauses := backoff.NewExponentialBackOff()
	pauses.MaxInterval = 5 * time.Second
	for {
		err := attempt()
		if err == nil || !passes(err) {
			return err
		}
		select {
		case <-time.After(pauses.NextBackOff()):
		case <-ctx.Done():
			return err
		}
	}
}
