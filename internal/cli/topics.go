package cli

import (
	"cmp"
	"fmt"
	"io"
	"maps"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/control"
)

type topicsCommand struct {
	List     topicsList     `cmd:"" default:"1" help:"List the topics, and the consumer groups with their lag."`
	Describe topicsDescribe `cmd:"" help:"Show one topic's settings, partitions and offsets."`
	Apply    topicsApply    `cmd:"" help:"Create missing topics, and bring the others to their configured settings."`
	Reassign topicsReassign `cmd:"" help:"Print a plan that raises replication and evens out leaders, or carry it out."`
}

func (topicsCommand) Help() string {
	return `Examples:

	binwake topics
	binwake topics describe shop.orders
	binwake topics apply
	binwake topics reassign --apply`
}

func (e *env) topics(request control.TopicsRequest, text func(io.Writer, []control.Topic)) error {
	return e.anywhere(func(p pipeline) error {
		topics, err := control.TopicsCall.On(e.ctx, p, request)
		if err != nil {
			return err
		}
		return e.print(topics, func(out io.Writer) {
			if len(topics) == 0 {
				fmt.Fprintln(out, "There are no topics; capture creates one for each table, and so does binwake topics apply.")
				return
			}
			text(out, topics)
			for _, topic := range topics {
				for _, change := range topic.Pending {
					fmt.Fprintf(out, "%s: %s is %s; binwake topics apply sets it to %s\n",
						topic.Name, change.Setting, change.From, change.To)
				}
				for _, advice := range topic.Advice {
					fmt.Fprintf(out, "%s: %s\n", topic.Name, advice)
				}
			}
		})
	})
}

type topicsList struct{}

func (topicsList) Run(e *env) error {
	return e.topics(control.TopicsRequest{}, func(out io.Writer, topics []control.Topic) {
		table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
		fmt.Fprintln(table, "TOPIC\tPARTITIONS\tREPLICAS\tGROUP\tLAG")
		for _, topic := range topics {
			if len(topic.Groups) == 0 {
				fmt.Fprintf(table, "%s\t%d\t%d\t-\t-\n", topic.Name, topic.Partitions, topic.Replication)
			}
			for _, group := range topic.Groups {
				fmt.Fprintf(table, "%s\t%d\t%d\t%s\t%d\n",
					topic.Name, topic.Partitions, topic.Replication, printable(group.Name), group.Lag)
			}
		}
		_ = table.Flush()
	})
}

type topicsDescribe struct {
	Table string `arg:"" help:"The table, as DB.TABLE, or its topic."`
}

func (c *topicsDescribe) Run(e *env) error {
	return e.topics(control.TopicsRequest{Table: c.Table}, func(out io.Writer, topics []control.Topic) {
		for i, topic := range topics {
			if i > 0 {
				fmt.Fprintln(out)
			}
			describeTopic(out, topic)
		}
	})
}

func describeTopic(out io.Writer, topic control.Topic) {
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	fmt.Fprintf(table, "topic\t%s\ntable\t%s\n", topic.Name, printable(topic.Table))
	for _, key := range slices.Sorted(maps.Keys(topic.Configs)) {
		fmt.Fprintf(table, "%s\t%s\n", key, cmp.Or(topic.Configs[key], "-"))
	}
	fmt.Fprintln(table, "\nPARTITION\tREPLICAS\tIN SYNC\tSTART\tEND")
	for p := range topic.Partitions {
		fmt.Fprintf(table, "%d\t%v\t%v\t%d\t%d\n", p, topic.Replicas[p], topic.InSync[p], topic.Starts[p], topic.Ends[p])
	}
	fmt.Fprintln(table, "\nGROUP\tLAG\tOFFSETS")
	for _, group := range topic.Groups {
		fmt.Fprintf(table, "%s\t%d\t%v\n", printable(group.Name), group.Lag, group.Offsets)
	}
	_ = table.Flush()
}

type topicsApply struct {
	Table string `arg:"" help:"Only this table's, as DB.TABLE." optional:""`
}

func (c *topicsApply) Run(e *env) error {
	if err := e.makeDataDir(); err != nil {
		return err
	}
	return e.topics(control.TopicsRequest{Table: c.Table, Apply: true}, func(out io.Writer, topics []control.Topic) {
		for _, topic := range topics {
			if topic.Created {
				fmt.Fprintf(out, "%s: created, with %d partitions and %d replicas\n", topic.Name, topic.Partitions, topic.Replication)
			} else if len(topic.Applied) == 0 {
				fmt.Fprintf(out, "%s: nothing to change\n", topic.Name)
			}
			for _, change := range topic.Applied {
				fmt.Fprintf(out, "%s: changed %s from %s to %s\n", topic.Name, change.Setting, change.From, change.To)
			}
		}
	})
}

// makeDataDir lets a command use the embedded broker before the first run.
func (e *env) makeDataDir() error {
	if e.flags.Stack != "" {
		return nil
	}
	cfg, err := config.Load(e.flags.Config, e.kinds)
	if err != nil || !cfg.Kafka.Embedded() {
		return err
	}
	if err := os.MkdirAll(cfg.DataDir, 0o700); err != nil {
		return fmt.Errorf("data_dir: %w; choose a folder that binwake may write to", err)
	}
	return nil
}
