package opensearch

import (
	"context"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

// A reindex keeps its whole state in two aliases, which change in one request with all that depends on them.
// So it can be cut off anywhere, and every writer learns of it from the index that it looks at anyway.
const (
	// leavingSuffix ends the alias that the live index has while another is being filled.
	leavingSuffix = ".binwake-leaving"
	// nextSuffix ends the alias of that other index. It stays afterwards, on the live one: a late write to a name
	// that is gone would create an index.
	nextSuffix = ".binwake-next"
	// madeInfix stands between the table's name and the time, in the name of an index that a reindex has made.
	madeInfix = ".binwake-"
	// hidden is the setting that keeps an index out of wildcards, so that a search of "shop.*" finds each row once.
	hidden = "index.hidden"
)

var madeByReindex = regexp.MustCompile(regexp.QuoteMeta(madeInfix) + `\d+$`)

var _ sink.Reindexer = Sink{}

// withCandidate returns the indexes that take a table's writes. The live one is last, as its name leads to the
// other when the reindex ends, which then has to have the document in its own spelling already.
func (s *store) withCandidate(ctx context.Context, live *index) ([]*index, error) {
	next, err := s.candidate(ctx, live)
	if next == nil {
		return []*index{live}, err
	}
	return []*index{next, live}, nil
}

func (ix *index) isLeaving() bool {
	_, found := ix.Aliases[ix.reachedAs+leavingSuffix]
	return found
}

// candidate returns the index that is being filled beside a live one, or nil.
func (s *store) candidate(ctx context.Context, live *index) (*index, error) {
	if !live.isLeaving() {
		return nil, nil
	}
	next, err := s.describe(ctx, live.reachedAs+nextSuffix)
	if next == nil || next.name == live.name {
		return nil, err
	}
	return next, nil
}

// replaceable returns the live index, which has to be in the sink's hands.
func (s *store) replaceable(ctx context.Context, route sink.Route) (*index, sink.Status, error) {
	status, err := s.ledger.Status(ctx, route)
	if err != nil {
		return nil, status, err
	}
	live, err := s.describeLive(ctx, route)
	if err == nil && (status.Generation == 0 || !live.holds(status.Generation)) {
		err = fmt.Errorf("index %s: %w", s.indexName(route.Table), sink.ErrNotLive)
	}
	return live, status, err
}

// BeginReindex implements sink.Reindexer.
func (s Sink) BeginReindex(ctx context.Context, route sink.Route, table *change.Table, into string) (string, error) {
	live, status, err := s.store.replaceable(ctx, route)
	if err != nil {
		return "", err
	}
	if err := s.store.abandon(ctx, live); err != nil {
		return "", err
	}
	var next *index
	if into == "" {
		next, err = s.store.createLike(ctx, live, table, fmt.Sprint(live.reachedAs, madeInfix, time.Now().UnixMilli()))
	} else {
		next, err = s.store.adopt(ctx, route, live, into)
	}
	if err != nil {
		return "", err
	}
	status.Definition = table
	err = s.store.enlist(ctx, route, live, next, &status)
	if err != nil {
		_ = s.store.abandon(ctx, live) // or else the next reindex does
	}
	return next.name, err
}

// adopt checks an index that the operator has made, or that had the table before.
func (s *store) adopt(ctx context.Context, route sink.Route, live *index, name string) (*index, error) {
	const cure = "create an empty index with the mapping that you want, and name that"
	if name != legal(name) {
		return nil, problem.Errorf(cure, "%q is not the name of an index", name)
	}
	next, err := s.describe(ctx, name)
	switch {
	case err != nil:
		return nil, err
	case next == nil || next.name != name:
		return nil, problem.Errorf(cure, "there is no index %s", name)
	case next.name == live.name:
		return nil, problem.Errorf(cure, "%s is the table's index already", name)
	case next.holds(0) && next.claim.Table == route.Table:
		return next, s.checkWriter(ctx, route, next)
	case next.holds(0):
		return nil, next.checkTable(route.Table)
	}
	hasRows, err := s.anyMatches(ctx, next.path(), object{"match_all": object{}})
	if hasRows {
		err = problem.Errorf(cure, "index %s holds documents that the sink did not write", name)
	}
	next.claim = claim{} // it may have been copied with a mapping
	return next, err
}

// enlist claims and maps an index, and has every write go there too.
func (s *store) enlist(ctx context.Context, route sink.Route, live, next *index, status *sink.Status) error {
	if err := s.take(ctx, route, next, live.claim.Generation); err != nil {
		return err
	}
	next, err := s.define(ctx, route, next, []*change.Table{status.Definition})
	if err != nil {
		return err
	}
	if misfits := s.misfits(route, next, status); len(misfits) > 0 {
		return problem.Errorf("correct the index template, or create a better index and name it in --into",
			"the new index would be no better: %s", misfits[0].Reason)
	}
	if err := s.configure(ctx, pathOf(next.name)+"/_settings", object{hidden: true}); err != nil {
		return err
	}
	actions := []object{
		aliasAction("add", live.name, live.reachedAs+leavingSuffix),
		pointNext(live, next),
	}
	pointer, err := s.describe(ctx, live.reachedAs+nextSuffix)
	if err != nil {
		return err
	}
	if pointer != nil && pointer.name != next.name {
		actions = append(actions, aliasAction("remove", pointer.name, pointer.reachedAs))
	}
	// An index template may have given it the live one's aliases, under which searches would find each row twice.
	for alias := range next.Aliases {
		if _, shared := live.Aliases[alias]; shared {
			actions = append(actions, aliasAction("remove", next.name, alias))
		}
	}
	return s.changeAliases(ctx, actions)
}

func aliasAction(verb, index, alias string) object {
	return object{verb: object{"index": index, "alias": alias}}
}

// pointNext gives an index the alias for the next one. That routes as the table's own alias does.
func pointNext(live, to *index) object {
	added := object{"index": to.name, "alias": live.reachedAs + nextSuffix, "is_hidden": true}
	if routing := live.Aliases[live.reachedAs]["index_routing"]; routing != nil {
		added["index_routing"] = routing
	}
	return object{"add": added}
}

func removal(index string) object { return object{"remove_index": object{"index": index}} }

// changeAliases carries out all of some actions, or none.
func (s *store) changeAliases(ctx context.Context, actions []object) error {
	if len(actions) == 0 {
		return nil
	}
	return s.call(ctx, http.MethodPost, "/_aliases", object{"actions": actions}, nil)
}

// AbandonReindex implements sink.Reindexer.
func (s Sink) AbandonReindex(ctx context.Context, route sink.Route, name string) error {
	live, err := s.store.describeLive(ctx, route)
	if live == nil || err != nil {
		return err
	}
	next, err := s.store.candidate(ctx, live)
	if err != nil || name != "" && (next == nil || next.name != name) {
		return err
	}
	return s.store.abandon(ctx, live)
}

// abandon stops the writes to a candidate, and deletes the indexes that were made to replace a live one.
func (s *store) abandon(ctx context.Context, live *index) error {
	var made map[string]*index
	err := s.call(ctx, http.MethodGet, pathOf(live.reachedAs+madeInfix)+"*/_mapping?expand_wildcards=open,hidden", nil, &made)
	if err != nil {
		return err
	}
	var actions []object
	var removed []string
	for name, ix := range made {
		ix.readClaim()
		if name != live.name && madeByReindex.MatchString(name) && ix.claim.Replaces == live.identity() {
			actions = append(actions, removal(name))
			removed = append(removed, name)
		}
	}
	if !live.isLeaving() {
		return s.changeAliases(ctx, actions)
	}
	if live.isBlocked() { // the reindex was cut off in its last step
		if err := s.unblock(ctx, live); err != nil {
			return err
		}
	}
	next, err := s.candidate(ctx, live)
	if err != nil {
		return err
	}
	if next != nil && !slices.Contains(removed, next.name) {
		actions = append(actions, aliasAction("remove", next.name, next.reachedAs))
	}
	return s.changeAliases(ctx, append(actions,
		aliasAction("remove", live.name, live.reachedAs+leavingSuffix),
		pointNext(live, live)))
}

// Candidate implements sink.Reindexer.
func (s Sink) Candidate() sink.Comparer {
	view := *s.store
	view.suffix = nextSuffix
	return newSink(&view)
}

// underWay returns the two indexes of a reindex, unless that was abandoned or replaced by another.
func (s *store) underWay(ctx context.Context, route sink.Route, name string) (live, next *index, err error) {
	live, _, err = s.replaceable(ctx, route)
	if err == nil {
		next, err = s.candidate(ctx, live)
	}
	if err == nil && (next == nil || next.name != name) {
		err = problem.Errorf("run the command again, unless another reindex is under way",
			"index %s is no longer being filled", name)
	}
	return live, next, err
}

// FinishReindex implements sink.Reindexer.
func (s Sink) FinishReindex(ctx context.Context, route sink.Route, name string) (kept string, _ error) {
	status, err := s.Status(ctx, route)
	if err != nil {
		return "", err
	}
	live, next, err := s.store.underWay(ctx, route, name)
	if err != nil {
		return "", err
	}
	if misfits := s.store.misfits(route, next, &status); len(misfits) > 0 {
		return "", problem.Errorf("restart or deploy the sink if its settings have changed, then run this again",
			"%w: %s", sink.ErrChanged, misfits[0].Reason)
	}
	if !next.holds(live.claim.Generation) {
		if err := s.store.take(ctx, route, next, live.claim.Generation); err != nil {
			return "", err
		}
	}
	// An index that the operator has put behind the alias is theirs to delete.
	if live.name != live.reachedAs && !madeByReindex.MatchString(live.name) {
		kept = live.name
	}
	return kept, s.store.handOver(ctx, live, next, func() error { return s.store.takeOver(ctx, live, next, kept != "") })
}

// takeOver has the next index answer in place of the live one.
func (s *store) takeOver(ctx context.Context, live, next *index, keeps bool) error {
	// A new index that nobody has searched shows its documents only after a refresh.
	if _, err := s.refresh(ctx, next.path()); err != nil {
		return err
	}
	if err := s.changeAliases(ctx, swap(live, next, keeps)); err != nil {
		return err
	}
	// The reindex has ended even if this fails, and Inspect then reports the index.
	_ = s.configure(ctx, pathOf(next.name)+"/_settings", object{hidden: live.Settings[hidden]})
	return nil
}

// leftHidden reports a live index that a reindex may have failed to show again. One that is meant so can be accepted.
func (s *store) leftHidden(route sink.Route, ix *index, status *sink.Status) []sink.Finding {
	const subject = "a hidden index"
	_, wasCandidate := ix.Aliases[ix.reachedAs+nextSuffix]
	if !wasCandidate || ix.setting(hidden) != "true" || status.Accepts(subject) {
		return nil
	}
	p := problem.New(problem.Leftover,
		fmt.Sprintf("index %s is hidden, as after a reindex that was cut off, so a search of all indexes misses it", ix),
		fmt.Sprintf(`send the cluster PUT %s/_settings {%q: null}`, ix.path(), hidden),
	).Or("if it is meant to be hidden, run " + sink.AcceptCommand(route.Table, s.cfg.Name))
	return []sink.Finding{{Problem: *p, Subject: subject}}
}

// swap returns the actions that give one index every name of another.
func swap(live, next *index, keeps bool) []object {
	// These two fail the whole request if the reindex was abandoned a moment ago.
	actions := []object{
		{"remove": object{"index": next.name, "alias": next.reachedAs, "must_exist": true}},
		pointNext(live, next),
	}
	if live.name == live.reachedAs {
		actions = append(actions, aliasAction("add", next.name, live.name))
	}
	for alias, properties := range live.Aliases {
		if keeps {
			actions = append(actions, aliasAction("remove", live.name, alias))
		}
		if !strings.HasSuffix(alias, leavingSuffix) {
			added := object{"index": next.name, "alias": alias}
			maps.Copy(added, properties)
			actions = append(actions, object{"add": added})
		}
	}
	if keeps {
		return actions
	}
	return append(actions, removal(live.name))
}
