// Package cli is the binwake command.
//
// Results go to standard output and everything else to standard error. The exit code is 0 if all
// is well, 1 for a failure or a difference, and 2 for wrong usage or configuration.
package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"

	"github.com/alecthomas/kong"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/problem"
)

// commands is the grammar of the command line. Each command has a file of its own.
type commands struct {
	Config  string           `default:"binwake.yaml" env:"BINWAKE_CONFIG_FILE" help:"The configuration." placeholder:"FILE" short:"c"`
	Stack   string           `env:"BINWAKE_STACK" help:"Work on this deployed stack, through its control function." placeholder:"NAME"`
	JSON    bool             `help:"Print the result as JSON."`
	Verbose bool             `help:"Log each batch."`
	Version kong.VersionFlag `help:"Print the version and the commit."`

	Run    runCommand    `cmd:"" help:"Run capture and every sink on this machine."`
	Status statusCommand `cmd:"" help:"Say whether each target is in step, and what is wrong if not."`
	Reload reloadCommand `cmd:"" help:"Apply a changed configuration to binwake run."`
	Pause  pauseCommand  `cmd:"" help:"Keep a sink, or one of its tables, from applying changes."`
	Resume resumeCommand `cmd:"" help:"End a pause."`
	Resync resyncCommand `cmd:"" help:"Read a table from the source again."`
	Accept acceptCommand `cmd:"" help:"Record that a table's known differences are wanted."`
	Tail   tailCommand   `cmd:"" help:"Print a table's records."`
	DLQ    dlqCommand    `cmd:"" help:"List, retry or discard the records that a sink could not apply." name:"dlq"`
	Replay replayCommand `cmd:"" help:"Rewind a sink, so that it applies its topics again."`
	Forget forgetCommand `cmd:"" help:"Remove a retired sink's consumer groups and bookkeeping, but no rows."`
	Retire retireCommand `cmd:"" help:"End a pipeline: drop the replication slot for which its source keeps WAL."`

	Template templateCommand `cmd:"" help:"Print the SAM template that deploys the configuration."`
	Init     initCommand     `cmd:"" help:"Write a configuration for a source and a target."`
	Doctor   doctorCommand   `cmd:"" help:"Check the source, Kafka and the targets, and say how to fix each problem."`
	Verify   verifyCommand   `cmd:"" help:"Compare the targets with the source, row for row."`
	Reindex  reindexCommand  `cmd:"" help:"Give a table a new search index, and move its alias once that is proven."`
	Topics   topicsCommand   `cmd:"" help:"List, create, adjust and reassign topics."`
	New      newCommand      `cmd:"" help:"Write the start of a sink of your own."`
	Compact  compactCommand  `cmd:"" help:"Rewrite a lake's files as a few large ones, of the current rows alone."`
	Import   importCommand   `cmd:"" help:"Print the binwake.yaml for a Debezium, Maxwell or Canal configuration."`
}

// env is what every command works with.
type env struct {
	ctx    context.Context
	kinds  config.Kinds
	flags  *commands
	stdout io.Writer
	stderr *os.File
	log    *slog.Logger
}

// errReported ends a command with 1 after it has said what is wrong.
var errReported = errors.New("reported")

// Main runs a command and returns its exit code.
func Main(ctx context.Context, kinds config.Kinds, args []string, stdout io.Writer, stderr *os.File) int {
	var flags commands
	parser := kong.Must(&flags, kong.Name("binwake"), kong.Writers(stdout, stderr), kong.Vars{"version": version()},
		kong.Description("binwake keeps copies of MySQL and PostgreSQL tables exactly right."),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}))
	command, err := parser.Parse(args)
	if err != nil {
		fmt.Fprintf(stderr, "binwake: %v; see binwake --help\n", err)
		return 2
	}
	if flags.Stack != "" && command.Command() == "run" {
		fmt.Fprintln(stderr, "binwake:", errLocalOnly)
		return 2
	}
	level := slog.LevelInfo
	if flags.Verbose {
		level = slog.LevelDebug
	}
	e := &env{
		ctx: ctx, kinds: kinds, flags: &flags, stdout: stdout, stderr: stderr,
		log: slog.New(slog.NewTextHandler(stderr, &slog.HandlerOptions{Level: level})),
	}
	switch err := command.Run(e); {
	case err == nil:
		return 0
	case errors.Is(err, errReported):
		return 1
	case errors.As(err, new(*config.Error)):
		fmt.Fprintln(stderr, "binwake:", err)
		return 2
	default:
		fmt.Fprintln(stderr, "binwake:", err)
		if other := problem.Of(err, "", "").Alternative; other != "" {
			fmt.Fprintln(stderr, "  or:", printable(other))
		}
		return 1
	}
}
