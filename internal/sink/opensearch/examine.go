package opensearch

import (
	"context"
	"fmt"
	"math"
	"slices"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

var _ sink.Examiner = Sink{}

// Examine implements sink.Examiner.
func (s Sink) Examine(
	ctx context.Context, tables []*change.Table, _ func(change.Name) sink.Route,
) (findings []sink.Finding, err error) {
	for _, table := range tables {
		if refusal := s.store.checkColumns(table.Name, table); refusal != nil {
			findings = append(findings, sink.Finding{Problem: *refusal})
		}
	}
	_, err = s.Status(ctx, sink.Route{}) // which tries the address and the login
	return findings, err
}

// Inspect implements sink.Sink. It adds what makes queries wrong though every document is right.
func (s Sink) Inspect(ctx context.Context, route sink.Route) ([]sink.Finding, error) {
	findings, err := s.Sink.Inspect(ctx, route)
	if err != nil || len(findings) > 0 {
		return findings, err
	}
	status, err := s.Status(ctx, route)
	if err != nil || status.Dropped || status.Definition == nil {
		return nil, err
	}
	ix, err := s.store.describeLive(ctx, route)
	if ix == nil || err != nil {
		return nil, err
	}
	findings = append(s.store.misfits(route, ix, &status), s.store.leftHidden(route, ix, &status)...)
	if ix.isLeaving() && ix.isBlocked() {
		reason := fmt.Sprintf("index %s takes no writes, as a reindex is in its last step or was cut off there", ix)
		blocked := problem.New(problem.TargetReadOnly, reason, sink.ReindexCommand(route.Table, s.store.cfg.Name))
		findings = append(findings, sink.Finding{Problem: *blocked})
	}
	// These do not hold up a reindex, since an index that the operator makes for one has no normalizer either.
	for _, c := range ix.unorderedColumns(status.Definition) {
		reason := fmt.Sprintf("index %s lacks the normalizer for the decimal column %s, so queries on it may be wrong",
			ix, c.Name)
		findings = append(findings, s.store.misfit(route, &status, ix.subject(status.Definition, c), reason)...)
	}
	return findings, nil
}

// misfits lists what only a new index cures, and the operator has not accepted.
func (s *store) misfits(route sink.Route, ix *index, status *sink.Status) (findings []sink.Finding) {
	if status.Definition == nil {
		return nil
	}
	for _, c := range ix.misfitColumns(status.Definition) {
		reason := fmt.Sprintf("the %s field in index %s does not suit the %s column %s, so queries on it may be wrong",
			typeOf(ix.field(c.Name)), ix, c.Type, c.Name)
		found := s.misfit(route, status, ix.subject(status.Definition, c), reason)
		if len(found) > 0 && s.cfg.SchemaEvolution == config.EvolveNone { // a plain reindex would keep the field
			found[0].Cure = "create an index with the right mapping, then " + found[0].Cure + " --into INDEX"
		}
		findings = append(findings, found...)
	}
	if routing := s.settings.Routing; routing != "" && routing != ix.claim.Routing {
		reason := fmt.Sprintf("index %s has documents that were not routed by %s, so a routed query misses them",
			ix, routing)
		findings = append(findings, s.misfit(route, status, "documents that are not routed by "+routing, reason)...)
	}
	return findings
}

// misfit returns the finding that asks for a reindex, or none if its subject is accepted.
func (s *store) misfit(route sink.Route, status *sink.Status, subject, reason string) []sink.Finding {
	if status.Accepts(subject) {
		return nil
	}
	p := problem.New(problem.NarrowColumn, reason, sink.ReindexCommand(route.Table, s.cfg.Name))
	p = p.Or("if no query depends on that, run " + sink.AcceptCommand(route.Table, s.cfg.Name))
	return []sink.Finding{{Problem: *p, Subject: subject}}
}

// subject is what an operator accepts of a column.
func (ix *index) subject(table *change.Table, c *change.Column) string {
	return fmt.Sprintf("the %s field for the %s column %s", typeOf(ix.field(c.Name)), classOf(table, c), c.Name)
}

func (ix *index) misfitColumns(table *change.Table) (columns []*change.Column) {
	for i := range table.Columns {
		if c := &table.Columns[i]; c.Type != change.Untyped && !ix.suits(c, classOf(table, c)) {
			columns = append(columns, c)
		}
	}
	return columns
}

// suits reports whether a column's field answers queries rightly. A user may choose any type for a column, but
// that choice does not hold for the other values that the column has later.
func (ix *index) suits(c *change.Column, now class) bool {
	field, was := typeOf(ix.field(c.Name)), ix.claim.Fields[c.Name]
	switch {
	case ix.distorts(c, now):
		return false
	case was == anyKeyword:
		return now != sets
	case field == "" || was == "" || was == now:
		return true
	case now == floats || now == amounts:
		return slices.Contains(floatTypes, field) || field == "long"
	case now == integers && field == "double":
		return c.Type == change.Year || c.Type == change.Integer && c.Bits <= 32
	case now == jsonValues:
		return slices.Contains(jsonTypes, field)
	case now.isLongDecimal(): // a keyword that was made for text compares as text
		return member(ix.field(c.Name), "fields")["number"] != nil
	}
	return field == typeOf(now.mapping(ix))
}

// distorts reports whether a field takes a column's values and then answers wrongly, whoever has mapped it.
func (ix *index) distorts(c *change.Column, now class) bool {
	field := ix.field(c.Name)
	factor, isScaled := field["scaling_factor"].(float64)
	switch {
	case slices.Contains(wholeTypes, typeOf(field)):
		return c.Type == change.Float || c.Type == change.Double || c.Type == change.Decimal && c.Scale > 0
	case isScaled:
		return c.Type == change.Decimal && factor < math.Pow10(c.Scale)
	case isPlainText(field): // the server's guess for a decimal or a date that came without a field
		return c.Type.IsNumeric() || now == dates
	}
	return now.isLongDecimal() && ix.ordersNumbers() && isUnordered(field)
}

// isPlainText reports whether a field is the one that both the sink and the server give to text.
func isPlainText(field object) bool {
	return typeOf(field) == "text" && len(field) == 2 && member(member(field, "fields"), "keyword") != nil
}
