// Package function starts a sink's Lambda function from its environment.
//
// It connects to nothing before the first event, so a cold start costs only the binary's load.
package function

import (
	"errors"
	"log/slog"
	"os"
	"strings"

	"github.com/aws/aws-lambda-go/lambda"

	"github.com/binwake/binwake/internal/blob"
	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/deadletter"
	"github.com/binwake/binwake/internal/handler"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/sink"
)

// Start serves events until the runtime ends the process. It returns only if the function is misconfigured.
//
// BINWAKE_CONFIG holds the configuration's text, BINWAKE_SINK names the sink, and BINWAKE_TABLE the source table.
func Start(open func(*config.Sink) (sink.Sink, error), log *slog.Logger) error {
	cfg, err := config.Parse("BINWAKE_CONFIG", []byte(os.Getenv("BINWAKE_CONFIG")))
	if err != nil {
		return err
	}
	settings, err := cfg.Sink(os.Getenv("BINWAKE_SINK"))
	if err != nil {
		return err
	}
	database, table, ok := strings.Cut(os.Getenv("BINWAKE_TABLE"), ".")
	if !ok {
		return errors.New("BINWAKE_TABLE is not database.table; set it to the source table that this function applies")
	}
	target, err := open(settings)
	if err != nil {
		return err
	}
	cluster := kafka.New(cfg)
	lambda.Start(&handler.Handler{
		Names: cluster.Names, Config: settings, Sink: target, Table: change.Name{Database: database, Table: table},
		Blobs: blob.Open(cfg.LargeRecords.Location), DeadLetters: deadletter.NewTopic(cluster), Log: log,
	})
	return nil
}
