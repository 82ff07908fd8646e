// Package function is a sink's Lambda function: the handler, and what Lambda needs around it.
//
// It does no work and connects to nothing before the first event, so a cold start costs only the
// binary's load. A reply never lets Lambda move past a record that was not dealt with.
package function

import (
	"context"
	"encoding/json"
	"io"
	"log/slog"
	"os"
	"time"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/cli/heap"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/kafka/board"
	"github.com/binwake/binwake/internal/kafka/largerecord"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/deadletter"
	"github.com/binwake/binwake/internal/sink/handler"
)

// idleLimit is how long connections are trusted between events. A frozen process does not hear
// that a server or the network has dropped them.
const idleLimit = 20 * time.Second

// Main is the whole of a sink's main, for the kinds that it links. It serves events until the process ends.
func Main(kinds ...sink.Kind) {
	log := Logger()
	if os.Getenv("AWS_LAMBDA_RUNTIME_API") == "" {
		log.Error("the function cannot start",
			"error", "this program is a Lambda function; run it with sam local invoke, or use binwake run")
		os.Exit(1)
	}
	heap.Pad()
	lambda.Start(&Function{Kinds: kinds, Log: log, Metrics: os.Stdout})
}

// Logger returns a function's log. It becomes the default one, so that what the runtime and libraries log is JSON too.
func Logger() *slog.Logger {
	log := slog.New(slog.NewJSONHandler(os.Stderr, nil))
	slog.SetDefault(log)
	return log
}

// Function implements lambda.Handler, for one event at a time. It takes its settings from the environment:
//
//	BINWAKE_CONFIG   the configuration's text, of which the sink's own part is enough
//	BINWAKE_SINK     the sink
//	BINWAKE_TABLE    the source table; without it, each event's topic says which
//	BINWAKE_SAMPLES  "true" switches the fence off and puts dead letters in the reply
type Function struct {
	Kinds   []sink.Kind
	Log     *slog.Logger
	Metrics io.Writer

	session *session
	cutoffs map[change.Name]knownCutoff
	used    time.Time
}

// session is the configuration and the connections that a function's tables share.
type session struct {
	cfg      *config.Config
	settings *config.Sink
	samples  bool
	cluster  *kafka.Cluster
	target   sink.Sink
	blobs    largerecord.Store
	letters  *deadletter.Topic
	// board is nil where there is no Kafka to post to.
	board *board.Board
	// brokers is nil then too, and where the records are capture's.
	brokers  *kafka.Admin
	handlers map[change.Name]*handler.Handler
}

// Reply says what an invocation did.
type Reply struct {
	handler.Reply
	Letters []Letter `json:"letters,omitempty"`
}

// Letter is a sample event's dead letter.
type Letter struct {
	Partition int32  `json:"partition"`
	Offset    int64  `json:"offset"`
	Key       string `json:"key"`
	Reason    string `json:"reason"`
}

// Keep implements handler.DeadLetters.
func (r *Reply) Keep(_ context.Context, letters []deadletter.Letter) error {
	for _, l := range letters {
		r.Letters = append(r.Letters, Letter{l.Record.Partition, l.Record.Offset, string(l.Record.Key), l.Reason})
	}
	return nil
}

// Invoke implements lambda.Handler. Any failure is an error, so Lambda sends the whole batch again. A partial
// reply would count as success under a mapping that does not ask for one.
func (f *Function) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	if f.session == nil || time.Since(f.used) > idleLimit {
		f.Close()
		if err := f.open(ctx); err != nil {
			return nil, err
		}
	}
	defer func() { f.used = time.Now().Round(0) }() // by the wall clock, which counts a freeze
	h, err := f.handlerFor(ctx, payload)
	if err != nil {
		return nil, err
	}
	var reply Reply
	if h.NoBookkeeping {
		h.DeadLetters = &reply
	}
	reply.Reply, err = h.Apply(ctx, payload)
	if !h.NoBookkeeping {
		f.report(h, reply.Reply, err)
	}
	if err != nil {
		return nil, err
	}
	return json.Marshal(reply)
}

func (f *Function) open(ctx context.Context) error {
	cfg, err := sinkConfig(ctx, f.Kinds)
	if err != nil {
		return err
	}
	settings, err := cfg.Sink(os.Getenv("BINWAKE_SINK"))
	if err != nil {
		return err
	}
	target, err := sink.Open(settings)
	if err != nil {
		return err
	}
	cluster := kafka.New(cfg)
	f.session = &session{
		cfg: cfg, settings: settings, samples: os.Getenv("BINWAKE_SAMPLES") == "true", cluster: cluster, target: target,
		blobs: largerecord.Open(cfg.LargeRecords.Location), letters: deadletter.NewTopic(cluster),
		handlers: map[change.Name]*handler.Handler{},
	}
	if !f.session.samples && !cluster.Embedded() {
		f.session.board = board.Open(cluster, "")
	}
	if f.session.board != nil && cfg.Sourceless() {
		client, err := cluster.Client()
		if err != nil {
			f.Close()
			return err
		}
		f.session.brokers = cluster.Admin(client)
	}
	return nil
}

// handlerFor returns the handler of an event's table.
func (f *Function) handlerFor(ctx context.Context, payload []byte) (*handler.Handler, error) {
	s := f.session
	table, err := tableOf(s.cfg, payload)
	if err != nil {
		return nil, err
	}
	if h, ok := s.handlers[table]; ok {
		return h, nil
	}
	cutoff, err := f.readCutoff(ctx, table)
	if err != nil {
		return nil, err
	}
	s.handlers[table] = &handler.Handler{
		Cluster: s.cluster, Config: s.settings, Sink: s.target, Compat: s.cfg.FormatFor(s.settings), Brokers: s.brokers,
		Table: table, Cutoff: cutoff, Blobs: s.blobs, DeadLetters: s.letters, Board: s.board,
		NoBookkeeping: s.samples, Log: f.Log,
	}
	return s.handlers[table], nil
}

// Close ends the function's connections. The next event opens new ones.
func (f *Function) Close() {
	if f.session == nil {
		return
	}
	f.session.target.Close()
	f.session.letters.Close()
	if f.session.board != nil {
		f.session.board.Close()
	}
	if f.session.brokers != nil {
		f.session.brokers.Close()
	}
	f.session = nil
}
