// Package cures builds every problem that status can print, carries out its cure as printed, and
// requires the right rows and a healthy status.
package cures

import (
	"go/ast"
	"go/parser"
	"go/token"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"testing"

	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

func allCases() map[problem.Kind]func(*testing.T) {
	all := map[problem.Kind]func(*testing.T){}
	for _, some := range []map[problem.Kind]func(*testing.T){captureCases, obstacleCases, ownershipCases, lossCases, definitionCases} {
		maps.Copy(all, some)
	}
	return all
}

func TestEveryCureWorks(t *testing.T) {
	all := allCases()
	for _, kind := range slices.Sorted(maps.Keys(all)) {
		t.Run(string(kind), func(t *testing.T) {
			t.Parallel()
			all[kind](t)
		})
	}
}

func TestEveryProblemHasACase(t *testing.T) {
	declared, cases := declaredKinds(t), allCases()
	for _, kind := range declared {
		if cases[kind] == nil {
			t.Errorf("no case builds and cures the problem %s", kind)
		}
	}
	for kind := range cases {
		if !slices.Contains(declared, kind) {
			t.Errorf("%s has a case, and its constant was not found", kind)
		}
	}
}

// declaredKinds returns the value of every string constant in the package, so that a kind counts however it is typed.
func declaredKinds(t *testing.T) (kinds []problem.Kind) {
	t.Helper()
	paths, err := filepath.Glob("../../internal/problem/*.go")
	rig.Must(t, err)
	for _, path := range paths {
		file, err := parser.ParseFile(token.NewFileSet(), path, nil, 0)
		rig.Must(t, err)
		for _, declaration := range file.Decls {
			constants, ok := declaration.(*ast.GenDecl)
			if !ok || constants.Tok != token.CONST {
				continue
			}
			for node := range ast.Preorder(constants) {
				if literal, ok := node.(*ast.BasicLit); ok && literal.Kind == token.STRING {
					value, err := strconv.Unquote(literal.Value)
					rig.Must(t, err)
					kinds = append(kinds, problem.Kind(value))
				}
			}
		}
	}
	return kinds
}

// ways is a case for a problem that has several causes, or several ways out.
func ways(each map[string]func(*testing.T)) func(*testing.T) {
	return func(t *testing.T) {
		for name, run := range each {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				run(t)
			})
		}
	}
}

// either is a case that builds a problem twice: once for its cure, and once for its alternative.
func either(build func(*testing.T) (*rig.Pipeline, problem.Problem), cure, alternative func(*rig.Pipeline, string)) func(*testing.T) {
	return ways(map[string]func(*testing.T){
		"cure": func(t *testing.T) {
			p, found := build(t)
			cure(p, found.Cure)
		},
		"alternative": func(t *testing.T) {
			p, found := build(t)
			alternative(p, found.Alternative)
		},
	})
}

const (
	emptyTable = "CREATE TABLE t (id INT PRIMARY KEY, v VARCHAR(20))"
	threeRows  = emptyTable + "; INSERT INTO t VALUES (1, 'a'), (2, 'b'), (3, 'c')"
	allRows    = "SELECT * FROM t ORDER BY id"
)

// prepared returns a pipeline without an audit, whose source has run some statements.
func prepared(t *testing.T, options rig.Options, statements string) *rig.Pipeline {
	t.Helper()
	options.Embedded = true
	options.YAML = rig.NoAudit + "\n" + options.YAML
	p := rig.New(t, options)
	p.From.Exec(statements)
	return p
}

// copying returns a running pipeline whose target has the three rows.
func copying(t *testing.T, options rig.Options) *rig.Pipeline {
	t.Helper()
	p := prepared(t, options, threeRows)
	p.Start().AwaitEqual()
	return p
}

// endsEqual pastes a cure, after which the target has to equal the source.
func endsEqual(p *rig.Pipeline, cure string) {
	p.Follow(cure)
	p.AwaitEqual()
}

// endsWith pastes a cure, after which the target has to hold some rows, with which the audit finds no fault.
func endsWith(rows string) func(*rig.Pipeline, string) {
	return func(p *rig.Pipeline, cure string) {
		p.Follow(cure)
		passesAudit(p, rows)
	}
}

// passesAudit requires some rows and a healthy status, both before and after a pass of the audit.
func passesAudit(p *rig.Pipeline, rows string) {
	p.AwaitRows(allRows, rows)
	p.YAML = rig.QuickAudit
	p.Restart().AwaitHealthy()
	p.AwaitProof()
	p.To.Expect(allRows, rows)
}

// onTarget is a manual step that runs statements on the target.
func onTarget(p *rig.Pipeline, says, statements string) rig.Manual {
	return rig.ByHand(says, func() { p.To.Exec(statements) })
}

// restarting is the step after one that changed a setting.
func restarting(p *rig.Pipeline) rig.Manual {
	return rig.ByHand("start again", func() { p.Restart() })
}
