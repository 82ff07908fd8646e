package local

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"syscall"

	"github.com/google/renameio/v2"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/capture/publish"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/kafka/board"
	"github.com/binwake/binwake/internal/kafka/space"
	"github.com/binwake/binwake/internal/local/broker"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink/deadletter"
)

// A pipeline moves from the embedded broker to Kafka at its first start there. The sinks apply what the embedded
// broker has left, and capture's state is then committed to Kafka. Capture goes on from that, and finds topics
// that are not those it knew, as it would after their deletion. Until that commit, the move can begin again.

// moveToKafka carries out a move if one is due, and refuses a start on an embedded broker that was left.
func moveToKafka(ctx context.Context, cfg *config.Config, log *slog.Logger) error {
	if cfg.Kafka.Embedded() {
		return checkNotMoved(cfg.DataDir)
	}
	entries, err := checkpoint.File{DataDir: cfg.DataDir}.Read(ctx)
	// On Kafka, data_dir may be no folder that binwake can use. The embedded broker cannot have used it then.
	if errors.Is(err, syscall.ENOTDIR) || errors.Is(err, fs.ErrPermission) {
		return nil
	}
	if err != nil || len(entries) == 0 {
		return err
	}
	left, err := entries.WithoutTables().State()
	if err != nil || left.Log == nil {
		return err
	}
	to, err := control.Open(ctx, cfg, kafka.New(cfg))
	if err != nil {
		return err
	}
	defer to.Close()
	switch there, err := to.State(ctx); {
	case err != nil:
		return err
	case there.Log == nil:
		return move(ctx, to, log)
	case there.Health.Time.Equal(left.Health.Time): // a move was cut off just after its commit
		return noteMoved(cfg)
	}
	return nil
}

func move(ctx context.Context, to *control.Control, log *slog.Logger) error {
	embedded := *to.Config
	embedded.Kafka.Brokers = nil
	b, err := broker.Reach(ctx, &embedded, log)
	if err != nil {
		return err
	}
	defer b.Close()
	from, err := control.Open(ctx, &embedded, b.Cluster)
	if err != nil {
		return err
	}
	defer from.Close()
	if ours, err := from.HasRun(ctx); err != nil || !ours { // pipelines of other names may share a folder
		return err
	}
	if !b.Borrowed {
		return fmt.Errorf("another binwake run is using %s; stop it, so that this one can move it to Kafka", embedded.DataDir)
	}
	log.Info("moving from the embedded broker to Kafka; the sinks first apply what it has left")
	if err := drain(ctx, from, b, log); err != nil {
		return fmt.Errorf("the move to Kafka has not begun: %w", err)
	}
	if err := from.CarryOver(ctx, to, log); err != nil {
		return fmt.Errorf("moving to Kafka: %w", err)
	}
	if err := commitState(ctx, to, log); err != nil {
		return fmt.Errorf("moving to Kafka: %w", err)
	}
	log.Info("moved to Kafka: capture goes on from its checkpoint, and reads each table again for its new topic")
	return noteMoved(to.Config)
}

// drain runs the sinks, and no capture, until they have nothing left.
func drain(ctx context.Context, from *control.Control, b *broker.Broker, log *slog.Logger) error {
	shared := &base{
		Broker: b, cfg: from.Config,
		board: board.Open(b.Cluster, from.Config.DataDir), deadLetters: deadletter.NewTopic(b.Cluster),
	}
	defer shared.board.Close()
	defer shared.deadLetters.Close()
	var runners sync.WaitGroup
	defer runners.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, name := range from.Config.SinkNames() {
		r := &runner{name: name, base: shared, control: from, log: log.With("sink", name)}
		runners.Go(func() {
			defer r.unmapAll()
			if err := r.run(ctx); err != nil {
				r.log.Error("the sink cannot read the embedded broker", "error", err)
			}
		})
	}
	return from.AwaitApplied(ctx)
}

// commitState writes the state of data_dir to Kafka, in one transaction.
func commitState(ctx context.Context, to *control.Control, log *slog.Logger) error {
	entries, err := checkpoint.File{DataDir: to.Config.DataDir}.Read(ctx)
	if err != nil {
		return err
	}
	producer, err := publish.Open(ctx, to.Config, to.Cluster, log, publish.Backoffs{})
	if err != nil {
		return err
	}
	defer producer.Close()
	there, err := producer.State()
	if err != nil {
		return err
	}
	if there.Log != nil {
		return errors.New("another capture of this pipeline has begun on Kafka meanwhile, with a checkpoint of its own")
	}
	return producer.CommitState(ctx, entries)
}

// movedFile is among the embedded broker's own, so that it goes with them.
func movedFile(dataDir string) string { return filepath.Join(space.Folder(dataDir), "moved") }

// noteMoved removes the state that was carried over, as nothing may go on from it again.
func noteMoved(cfg *config.Config) error {
	path := movedFile(cfg.DataDir)
	err := renameio.WriteFile(path, []byte(strings.Join(cfg.Kafka.Brokers, ",")), 0o600, renameio.WithTempDir(filepath.Dir(path)))
	if err == nil {
		err = checkpoint.File{DataDir: cfg.DataDir}.Remove()
	}
	if err != nil {
		return problem.Errorf("see that its disk has free space, and that binwake may write to it", "data_dir: %w", err)
	}
	return nil
}

func checkNotMoved(dataDir string) error {
	brokers, err := os.ReadFile(movedFile(dataDir))
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	}
	if err != nil {
		return problem.Errorf("run binwake as a user that may read it", "data_dir: %w", err)
	}
	reason := fmt.Sprintf("this pipeline has moved to Kafka at %s, and the embedded broker knows nothing since", brokers)
	return problem.New("", reason, "set kafka.brokers again").
		Or("to begin anew on the embedded broker, with a new snapshot, remove " + space.Folder(dataDir))
}
