package cli

import (
	"fmt"
	"io"
	"os"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/migrate"
)

// MigrateCommands are the commands for switching from another tool.
type MigrateCommands struct {
	Import importCommand `cmd:"" help:"Print the binwake.yaml for a Debezium, Maxwell or Canal configuration."`
}

type importCommand struct {
	Files []string `arg:"" help:"One source's file, and those of its sinks." name:"file"`
}

func (importCommand) Help() string {
	return `It reads a Kafka Connect connector (JSON or properties), Maxwell's config.properties or a file with its command line, or Canal's instance.properties. Every setting that it cannot carry over is listed, on standard error and at the top of the result. Passwords are not copied.

Example:

	binwake import source.json sink.json > binwake.yaml`
}

func (c importCommand) Run(e *env) error {
	files := make([]migrate.File, len(c.Files))
	for i, name := range c.Files {
		text, err := os.ReadFile(name)
		if err != nil {
			return &config.Error{Message: fmt.Sprintf("%v; name the other tool's configuration files", err)}
		}
		files[i] = migrate.File{Name: name, Text: text}
	}
	result, err := migrate.Import(files)
	if err != nil {
		return err
	}
	err = e.print(result, func(out io.Writer) {
		fmt.Fprint(out, result.YAML)
		for _, note := range result.Notes {
			fmt.Fprintln(e.stderr, note)
		}
	})
	if err == nil && result.Problem != "" {
		return fmt.Errorf("the result needs editing before it can run:\n%s", result.Problem)
	}
	return err
}
