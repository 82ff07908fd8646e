package local

import (
	"context"
	"errors"
	"fmt"
	"log/slog"

	"github.com/binwake/binwake/internal/capture"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/kafka/board"
	"github.com/binwake/binwake/internal/kafka/largerecord"
	"github.com/binwake/binwake/internal/local/broker"
	"github.com/binwake/binwake/internal/local/datadir"
	"github.com/binwake/binwake/internal/sink/deadletter"
)

// base is Kafka, and what the other parts keep open there from one configuration to the next.
type base struct {
	*broker.Broker
	// cfg is the configuration under which it was opened.
	cfg         *config.Config
	secret      config.Secret
	board       *board.Board
	deadLetters *deadletter.Topic
	// admin is asked about another program's records. Its client connects only then.
	admin *kafka.Admin
	seat  capture.Seat
}

func openBase(ctx context.Context, cfg *config.Config, log *slog.Logger) (*base, error) {
	b, err := broker.Serve(ctx, cfg, log)
	if err != nil {
		return nil, err
	}
	secret, err := claimFiles(cfg, log)
	if err != nil {
		b.Close()
		return nil, err
	}
	client, err := b.Cluster.Client()
	if err != nil {
		b.Close()
		return nil, err
	}
	return &base{
		Broker: b, cfg: cfg, secret: secret, admin: b.Cluster.Admin(client),
		board: board.Open(b.Cluster, cfg.DataDir), deadLetters: deadletter.NewTopic(b.Cluster),
	}, nil
}

func (b *base) close() {
	b.seat.Resign()
	b.deadLetters.Close()
	b.board.Close()
	b.admin.Close()
	b.Close()
}

// suits reports whether it can serve another configuration. It can if only the tables' topics are to be different.
func (b *base) suits(cfg *config.Config) bool {
	changes := cfg.ChangesSince(b.cfg).Without("kafka.partitions", "kafka.retention", "kafka.retention_bytes",
		"kafka.segment_bytes", "kafka.compression", "kafka.cleanup_policy", "kafka.min_insync_replicas")
	return !changes.Touch("kafka", "large_records") && cfg.LargestMessage() == b.cfg.LargestMessage()
}

// claimFiles closes what the pipeline keeps on this machine to other users, and returns its secret.
func claimFiles(cfg *config.Config, log *slog.Logger) (config.Secret, error) {
	if folder, ok := largerecord.Open(cfg.LargeRecords.Location).(largerecord.Folder); ok {
		if err := folder.Restrict(); err != nil {
			return "", fmt.Errorf("large_records.location: %w", err)
		}
	}
	if cfg.Kafka.Embedded() {
		return datadir.Secret(cfg.DataDir) // the broker has claimed the folder
	}
	secret, err := datadir.Claim(cfg.DataDir, log)
	// On external Kafka the configuration may well be in a read-only folder, and only the web page needs the secret.
	if errors.Is(err, datadir.ErrUnwritable) {
		log.Warn("there is no secret, so the web page takes only http.token or the link on a terminal", "error", err)
		return "", nil
	}
	return secret, err
}
