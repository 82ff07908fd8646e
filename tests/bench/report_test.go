//go:build bench

package bench

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/binwake/binwake/tests/rig"
)

// report gathers every run's figure, and shows their medians.
type report struct {
	lines      []line
	contenders []string
	figures    map[cell][]float64
}

type line struct{ measure, table string }

type cell struct {
	line
	contender string
}

// lastFirst is the order of the table's columns, from the right. Any others follow in the order of their figures.
var lastFirst = []string{replica, wideCeiling, ceiling, theirs, released, asLambda, ours}

func (r *report) add(measure string, s shape, contender string, figure float64) {
	c := cell{line{measure, s.name}, contender}
	if r.figures == nil {
		r.figures = map[cell][]float64{}
	}
	r.figures[c] = append(r.figures[c], figure)
	if !slices.Contains(r.lines, c.line) {
		r.lines = append(r.lines, c.line)
	}
	if !slices.Contains(r.contenders, contender) {
		r.contenders = append(r.contenders, contender)
		slices.SortStableFunc(r.contenders, func(a, b string) int { return slices.Index(lastFirst, b) - slices.Index(lastFirst, a) })
	}
	fmt.Printf("%s, %s, %s: %.0f\n", measure, s.name, contender, figure)
}

// figure is the median, or for memory the highest; 0 if there is none.
func (r *report) figure(l line, contender string) float64 {
	sorted := slices.Sorted(slices.Values(r.figures[cell{l, contender}]))
	switch {
	case len(sorted) == 0:
		return 0
	case l.measure == memory:
		return sorted[len(sorted)-1]
	}
	return sorted[len(sorted)/2]
}

// print writes a Markdown table, in which each ratio is the first contender's figure over that one's.
// With $BINWAKE_BENCH_PLOT it also writes the rates as an SVG to that path.
func (r *report) print(b *testing.B) {
	fmt.Printf("\n| Measure | Table | %s |\n| --- | --- |%s\n", strings.Join(r.contenders, " | "), strings.Repeat(" ---: |", len(r.contenders)))
	for _, l := range r.lines {
		fmt.Printf("| %s | `%s` | %.0f |", l.measure, l.table, r.figure(l, r.contenders[0]))
		for _, contender := range r.contenders[1:] {
			if figure := r.figure(l, contender); figure > 0 {
				fmt.Printf(" %.0f (%.2f×)", figure, r.figure(l, r.contenders[0])/figure)
			}
			fmt.Print(" |")
		}
		fmt.Println()
	}
	fmt.Printf("\nEach ratio is the figure under %q over the one beside the ratio.\n", r.contenders[0])
	if path := os.Getenv("BINWAKE_BENCH_PLOT"); path != "" && r.contenders[0] == ours {
		rig.Must(b, os.WriteFile(path, []byte(r.plot()), 0o644))
	}
}

func (r *report) plot() string {
	var bars strings.Builder
	y := 4
	for _, l := range r.lines {
		if !strings.HasSuffix(l.measure, "/s)") {
			continue
		}
		longest := 0.0
		for _, contender := range r.contenders {
			longest = max(longest, r.figure(l, contender))
		}
		y += 24
		fmt.Fprintf(&bars, `<text x="10" y="%d" font-weight="bold">%s: %s</text>`+"\n", y, l.table, l.measure)
		for _, contender := range r.contenders {
			if figure, colour := r.figure(l, contender), map[bool]string{true: "#0b6e99", false: "#a9b1b8"}; figure > 0 {
				y += 18
				fmt.Fprintf(&bars, `<text x="10" y="%d">%s</text><rect x="110" y="%d" width="%.0f" height="14" fill="%s"/><text x="%.0f" y="%[1]d">%.0[7]f</text>`+"\n",
					y, contender, y-12, 440*figure/longest, colour[contender == ours], 116+440*figure/longest, figure)
			}
		}
	}
	return fmt.Sprintf(`<svg xmlns="http://www.w3.org/2000/svg" width="620" height="%d" font-family="sans-serif" font-size="12">`+
		"\n"+`<rect width="100%%" height="100%%" fill="white"/>`+"\n%s</svg>\n", y+14, bars.String())
}
