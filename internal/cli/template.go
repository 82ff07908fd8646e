package cli

import (
	"fmt"
	"slices"

	"github.com/binwake/binwake/internal/aws/template"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/config/smallfile"
	"github.com/binwake/binwake/internal/control"
)

type templateCommand struct {
	Table     []string `help:"A table that source.tables matches; repeat it for more. The source is then not asked." placeholder:"DB.TABLE" sep:"none"`
	Only      []string `help:"Give functions only to the tables that match; repeat it for more." placeholder:"PATTERN" sep:"none"`
	SinksOnly bool     `help:"Leave out capture and the control function, for a pipeline's second stack."`
}

func (templateCommand) Help() string {
	return `It prints the template, and on standard error the commands that deploy it. ` +
		`Mappings are fixed at deployment, so it needs the tables that a pattern matches. ` +
		`It takes them from --table, else from the stack that --stack names, else from the source.

Examples:

	binwake template > template.yaml
	binwake template --stack binwake --table shop.refunds > template.yaml
	binwake template --sinks-only --only "crm.*" > crm.yaml`
}

func (c *templateCommand) Run(e *env) error {
	cfg, err := config.Load(e.flags.Config, e.kinds)
	if err != nil {
		return err
	}
	options := template.Options{Config: cfg, Only: c.Only, SinksOnly: c.SinksOnly}
	if slices.ContainsFunc(e.kinds.Sinks, func(kind config.SinkKind) bool { return kind.Foreign }) {
		options.Code.Main = "." // this program is every function
	}
	options.Text, err = smallfile.Read(e.flags.Config)
	if err != nil {
		return err
	}
	options.Tables, err = c.tables(e, cfg)
	if err != nil {
		return err
	}
	text, err := template.Generate(options)
	if err != nil {
		return err
	}
	if _, err := e.stdout.Write(text); err != nil {
		return err
	}
	fmt.Fprintln(e.stderr, "To deploy this template, run these in order (docs/deployment.md explains them):")
	for _, step := range template.Steps(options, e.flags.Stack) {
		fmt.Fprintln(e.stderr, "  "+step)
	}
	return nil
}

func (c *templateCommand) tables(e *env, cfg *config.Config) (found []template.Table, err error) {
	asked := slices.Clone(c.Table)
	for i := 0; i < len(asked) && cfg.ReadsPlainTopics(); i++ {
		asked[i] = config.PlainPattern(asked[i])
	}
	listed, exact := template.Named(asked)
	if !exact || slices.ContainsFunc(listed, func(t template.Table) bool { return !template.Includes(cfg, t.Name) }) {
		return nil, &config.Error{
			Message: fmt.Sprintf("--table %q is not only captured tables; "+
				"name each as DB.TABLE, and add it to source.tables", c.Table),
		}
	}
	named, complete := template.Named(template.Patterns(cfg))
	switch {
	case e.flags.Stack != "":
		err = e.anywhere(func(p pipeline) error {
			deployed, err := control.TablesCall.On(e.ctx, p, control.None{})
			for _, t := range deployed {
				found = append(found, template.Table(t))
			}
			return err
		})
	case !complete && len(listed) == 0:
		found, err = template.FromSource(e.ctx, cfg)
		if err != nil {
			err = fmt.Errorf("%w, or name the tables with --table or --stack", err)
		}
	}
	return slices.Concat(found, listed, named), err
}
