// Package kafka connects to the cluster and names what binwake keeps there.
//
// Names depend only on the pipeline's name, the sink and the table, and two tables never get
// topics that Kafka would take for the same.
package kafka

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/problem"
)

// Cluster is one pipeline's view of Kafka.
type Cluster struct {
	Names
	settings config.Kafka
	brokers  []string
	// secret is the embedded broker's password.
	secret   config.Secret
	throttle throttle
}

// New returns the configured cluster.
func New(cfg *config.Config) *Cluster {
	return &Cluster{Names: NamesOf(cfg), settings: cfg.Kafka, brokers: cfg.Kafka.Brokers}
}

// EmbeddedUser is the embedded broker's one user.
const EmbeddedUser = "binwake"

// NewEmbedded returns the cluster that an embedded broker serves at an address.
func NewEmbedded(cfg *config.Config, address string, secret config.Secret) *Cluster {
	cluster := New(cfg)
	cluster.brokers = []string{address}
	cluster.secret = secret
	return cluster
}

// Embedded reports whether the broker is binwake's own, which has no transactions or compaction.
func (c *Cluster) Embedded() bool { return c.settings.Embedded() }

// Client returns a new client. It does not connect yet.
func (c *Cluster) Client(options ...kgo.Opt) (*kgo.Client, error) {
	return kgo.NewClient(slices.Concat([]kgo.Opt{
		kgo.SeedBrokers(c.brokers...),
		kgo.ClientID("binwake"),
		kgo.DisableClientMetrics(),
		kgo.MetadataMinAge(100 * time.Millisecond), // a topic is used as soon as it is created
		kgo.RetryBackoffFn(func(tries int) time.Duration {
			return min(20*time.Millisecond<<min(tries, 8), 2*time.Second)
		}),
		kgo.RecordPartitioner(kgo.ManualPartitioner()),
		kgo.ProducerLinger(0),
		kgo.FetchMaxWait(500 * time.Millisecond),
	}, c.security().options(), options)...)
}

func (c *Cluster) security() security {
	if c.Embedded() {
		return security{embedded: c.secret} // the settings are for when the pipeline is deployed
	}
	return security{KafkaSecurity: c.settings.KafkaSecurity, throttle: &c.throttle}
}

// Ping reports whether a broker answers.
func (c *Cluster) Ping(ctx context.Context) error {
	client, err := c.Client()
	if err != nil {
		return err
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(ctx, 10*time.Second)
	defer cancel()
	err = client.Ping(ctx)
	// Unlike other requests, the client does not retry this one. The throttle keeps the tries apart.
	for errors.Is(err, throttledError{}) && ctx.Err() == nil {
		again := client.Ping(ctx)
		if again == nil || ctx.Err() == nil {
			err = again
		}
	}
	if err != nil {
		return problem.Errorf(c.security().remedy(err), "kafka %s: cannot connect: %w", strings.Join(c.brokers, ","), err)
	}
	return nil
}

// WithTimeout runs a call that the client retries by itself, and says so when that takes long.
func WithTimeout(ctx context.Context, log *slog.Logger, limit time.Duration, call func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	warning := time.AfterFunc(5*time.Second, func() { log.Warn("Kafka has not answered for 5s; still trying") })
	defer warning.Stop()
	return call(ctx)
}
