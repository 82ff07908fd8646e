package opensearch

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"strings"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/internal/sink"
)

var illegalInName = regexp.MustCompile(`[\\/*?"<>| ,#:\x00-\x1f]`)

// indexName is the index, or the alias, that the sink keeps a table under.
func (s *store) indexName(table change.Name) string {
	target := s.cfg.Target(table)
	names := strings.NewReplacer("{database}", target.Database, "{table}", target.Table)
	return legal(names.Replace(s.settings.Index)) + s.suffix
}

// legal replaces what the server forbids in an index's name.
func legal(name string) string {
	name = illegalInName.ReplaceAllString(strings.ToLower(name), "_")
	if strings.IndexAny(name, "_-+.") == 0 {
		return "x" + name
	}
	return name
}

func pathOf(name string) string { return "/" + url.PathEscape(name) }

func (s *store) path(route sink.Route) string { return pathOf(s.indexName(route.Table)) }

// index is what an index says of itself.
type index struct {
	Aliases  map[string]object
	Settings object
	Mappings object

	// name is its own, and reachedAs the one that led to it. Writes go to that, so that none creates an index
	// again which a reindex has just deleted.
	name, reachedAs string
	claim           claim
}

// describe returns nil if there is no such index.
func (s *store) describe(ctx context.Context, name string) (*index, error) {
	var found map[string]*index
	err := s.call(ctx, http.MethodGet, pathOf(name)+"?flat_settings=true", nil, &found)
	if refusedAs(err, noSuchIndex) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for own, ix := range found {
		if len(found) == 1 && ix != nil {
			ix.name = own
			ix.reachedAs = name
			ix.readClaim()
			return ix, nil
		}
	}
	return nil, problem.Errorf("set the sink's index to one of them", "%s is an alias of %d indexes", name, len(found))
}

// describeLive returns the index that searches reach, or nil.
func (s *store) describeLive(ctx context.Context, route sink.Route) (*index, error) {
	ix, err := s.describe(ctx, s.indexName(route.Table))
	if ix == nil {
		return nil, err
	}
	return ix, ix.checkTable(route.Table)
}

// ensure returns the table's index, which it creates if need be.
func (s *store) ensure(ctx context.Context, route sink.Route) (*index, error) {
	if ix, err := s.describeLive(ctx, route); ix != nil || err != nil {
		return ix, err
	}
	// Without a marker the server guesses types, and would refuse text after some that looked like a date.
	mappings := object{"date_detection": false, "properties": ownFields()}
	err := s.create(ctx, s.indexName(route.Table), object{}, mappings)
	if err != nil && !refusedAs(err, indexExists) {
		return nil, err
	}
	ix, err := s.describeLive(ctx, route) // with what an index template added
	if ix == nil && err == nil {
		err = problem.Errorf("the batch is tried again",
			"index %s was deleted as it was created", s.indexName(route.Table))
	}
	return ix, err
}

// create makes an index. Its settings are flat.
func (s *store) create(ctx context.Context, name string, settings, mappings object) error {
	err := s.configure(ctx, pathOf(name), object{"settings": withNumberOrder(settings), "mappings": mappings})
	if refusedFor(err, "["+patternFilter+"]") { // the server lacks its module for analysis
		err = s.configure(ctx, pathOf(name), object{"settings": settings, "mappings": mappings})
	}
	return err
}

func (ix *index) path() string { return pathOf(ix.reachedAs) }

// unfiltered is the index by its own name, as the table's alias may show only a part of it.
func (ix *index) unfiltered() *index {
	whole := *ix
	whole.reachedAs = ix.name
	return &whole
}

func (ix *index) setting(name string) string {
	value, _ := ix.Settings[name].(string)
	return value
}

// identity changes when an index is created again, or restored from a snapshot.
func (ix *index) identity() string {
	return ix.setting("index.uuid") + ix.setting("index.history.uuid")
}

// field returns a column's mapping, or nil. The server takes a name with a dot for a path.
func (ix *index) field(column string) object {
	field := ix.Mappings
	for part := range strings.SplitSeq(column, ".") {
		field = member(member(field, "properties"), part)
	}
	return field
}

// member returns an object's member if that is an object too, and otherwise nil.
func member(o object, name string) object {
	inner, _ := o[name].(object)
	return inner
}

// typeOf is empty for no field.
func typeOf(field object) string {
	switch name, named := field["type"].(string); {
	case named:
		return name
	case field != nil:
		return objectType
	}
	return ""
}

func (ix *index) readClaim() {
	// A note that cannot be read is none.
	text, _ := json.Marshal(member(ix.Mappings, "_meta")[claimMember])
	_ = json.Unmarshal(text, &ix.claim)
	if ix.claim.Generation > 0 && ix.claim.Index == "" {
		ix.migrateFormat1()
	}
}

func (ix *index) String() string {
	if ix.name == ix.reachedAs {
		return ix.name
	}
	return fmt.Sprintf("%s (%s)", ix.reachedAs, ix.name)
}
