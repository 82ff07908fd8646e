package transform

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr"
	"github.com/expr-lang/expr/ast"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
)

// filter keeps the rows for which an expression holds. A partial row is kept if it lacks a column
// that would decide: it is a delete or an update's old row, and deleting too much does no harm.
func (p *Plan) filter(source string) error {
	columns := slices.Clone(p.Table.Columns)
	samples := map[string]any{}
	for i := range columns {
		samples[columns[i].Name] = sample(&columns[i])
	}
	widened := widenLiterals(source)
	// The types are checked apart, since at run time any column may be nil. A time would keep a row today and drop it tomorrow.
	if _, err := expr.Compile(widened, expr.Env(samples), expr.AsBool(), expr.DisableBuiltin("now")); err != nil {
		problem, _, _ := strings.Cut(err.Error(), "\n")
		return fmt.Errorf("the filter %q is not a condition on its columns: %s", source, problem)
	}
	guard := &nullGuard{}
	options := append([]expr.Option{expr.Patch(guard)}, exactly(widened)...)
	for i := range columns {
		options = append(options, expr.DisableBuiltin(columns[i].Name)) // such as type, date or count
	}
	program, err := expr.Compile(widened, options...)
	if err != nil {
		return err
	}
	var positions []int
	for at := range columns {
		if guard.mentions(columns[at].Name) {
			positions = append(positions, at)
			p.used = append(p.used, p.origins[at].column)
			p.deciding = append(p.deciding, p.origins[at].column)
		}
	}
	p.steps = append(p.steps, func(row change.Row) (change.Row, error) {
		values := make(map[string]any, len(positions))
		for _, at := range positions {
			if row[at].Kind == change.Absent {
				return row, nil
			}
			value, err := operand(&columns[at], row[at])
			if err != nil {
				return nil, err
			}
			values[columns[at].Name] = value
		}
		switch result, err := expr.Run(program, values); {
		case err != nil: // its text may hold a value
			return nil, problem.Errorf("give such a column a stand-in, as in (total ?? 0)",
				"the filter %q fails on a row, most likely over a NULL or over text that is not Unicode", source)
		case result == true:
			return row, nil
		}
		return nil, nil
	})
	return nil
}

// sample returns a value of a column's Go type, against which the types in an expression are checked.
func sample(c *change.Column) any {
	switch c.Type {
	case change.Boolean:
		return false
	case change.Integer, change.Bit, change.Year:
		return 0
	case change.Decimal, change.Float, change.Double:
		return 0.0
	}
	return ""
}

// unconvertible is text with no form in Unicode. It equals no literal, and whatever would look inside it fails.
type unconvertible struct{ raw string }

// operand is a value as an expression sees it: nil, a boolean, a number or text.
func operand(c *change.Column, v change.Value) (any, error) {
	switch {
	case v.Kind == change.Null:
		return nil, nil
	case v.Kind == change.Bool:
		return v == change.BoolValue(true), nil
	case c.Type == change.Float:
		f, _ := strconv.ParseFloat(v.Data, 32)
		return float32(f), nil
	case c.Type == change.Double:
		f, _ := strconv.ParseFloat(v.Data, 64)
		return f, nil
	case c.Type == change.Integer || c.Type == change.Bit || c.Type == change.Year || c.Type == change.Decimal:
		if n, err := strconv.Atoi(v.Data); err == nil {
			return n, nil
		}
		if n, ok := parseNumber(v.Data); ok {
			return simplest(n), nil
		}
	case c.Type == change.String && v.Kind == change.Bytes:
		return unconvertible{v.Data}, nil
	}
	return labelText(c, v)
}

// nullGuard makes an ordering or a match with NULL false, where it would be an error. It also notes the names in use.
type nullGuard struct{ names, texts []string }

// mentions reports whether the expression may read a column, as itself or as in $env["a name"].
func (g *nullGuard) mentions(column string) bool {
	return slices.Contains(g.names, column) || slices.Contains(g.names, "$env") && slices.Contains(g.texts, column)
}

func (g *nullGuard) Visit(node *ast.Node) {
	switch n := (*node).(type) {
	case *ast.IdentifierNode:
		g.names = append(g.names, n.Value)
	case *ast.StringNode:
		g.texts = append(g.texts, n.Value)
	case *ast.BinaryNode:
		if !slices.Contains([]string{"<", "<=", ">", ">=", "contains", "startsWith", "endsWith", "matches"}, n.Operator) {
			return
		}
		known := func(side ast.Node) ast.Node {
			return &ast.BinaryNode{Operator: "!=", Left: side, Right: &ast.NilNode{}}
		}
		bothKnown := &ast.BinaryNode{Operator: "&&", Left: known(n.Left), Right: known(n.Right)}
		ast.Patch(node, &ast.BinaryNode{Operator: "&&", Left: bothKnown, Right: n})
	}
}
