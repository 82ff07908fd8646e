package transform

import (
	"slices"

	"github.com/binwake/binwake/internal/change"
)

// A published key is the source's, with a shard's name in front and its values scrambled, if the settings say so.
// Records, markers, targets and the board have published keys. Reads, and requests for them, have the source's.

// KeepsKey reports whether a published key has the source's values, and so their order.
func (p *Plan) KeepsKey() bool {
	return !slices.ContainsFunc(p.keyOrigins(), func(o *origin) bool { return o.shard != "" || len(o.scrambles) > 0 })
}

// PublishedKey returns the key under which the row with one of the source's is published. Its error holds no value.
func (p *Plan) PublishedKey(source change.Row) (change.Row, error) {
	published := make(change.Row, 0, len(p.Table.Key))
	for _, o := range p.keyOrigins() {
		if o.shard != "" {
			published = append(published, change.TextValue(o.shard))
			continue
		}
		v, err := o.publish(source[0])
		if err != nil {
			return nil, err
		}
		published = append(published, v)
		source = source[1:]
	}
	return published, nil
}

// PublishedKeys is PublishedKey for many. It leaves out those that a mask refuses, as no row was published with one.
func (p *Plan) PublishedKeys(source []change.Row) (keys []change.Row) {
	for _, key := range source {
		if published, err := p.PublishedKey(key); err == nil {
			keys = append(keys, published)
		}
	}
	return keys
}

// SourceKey undoes PublishedKey. It reports false for a key that no row of the source's can have.
func (p *Plan) SourceKey(published change.Row) (source change.Row, possible bool) {
	if len(published) != len(p.Table.Key) {
		return nil, false
	}
	for i, o := range p.keyOrigins() {
		v := published[i]
		if o.shard != "" {
			if v != change.TextValue(o.shard) {
				return nil, false
			}
			continue
		}
		for _, mask := range slices.Backward(o.scrambles) {
			v, possible = mask.Undo(v)
			if !possible {
				return nil, false
			}
		}
		source = append(source, v)
	}
	return source, true
}

// SourceKeys is SourceKey for many. It leaves out those that no row can have.
func (p *Plan) SourceKeys(published []change.Row) (keys []change.Row) {
	for _, key := range published {
		if source, possible := p.SourceKey(key); possible {
			keys = append(keys, source)
		}
	}
	return keys
}

// Scope returns a scope in the published table's terms, or false if a sink could not apply it.
func (p *Plan) Scope(scope *change.Scope) (*change.Scope, bool) {
	published := &change.Scope{}
	var shard change.Row
	if s := p.Table.Shard; s != nil {
		published.Columns = slices.Clone(s.Columns)
		shard = s.Values[0]
	}
	var origins []*origin
	for _, column := range scope.Columns {
		at := p.position(column)
		if at < 0 || p.origins[at].changed {
			return nil, false
		}
		published.Columns = append(published.Columns, p.Table.Columns[at].Name)
		origins = append(origins, &p.origins[at])
	}
	for _, tuple := range scope.Values {
		if len(tuple) != len(origins) {
			return nil, false
		}
		// No row was published with a value that a mask refuses.
		if values, err := publishEach(origins, tuple); err == nil {
			published.Values = append(published.Values, slices.Concat(shard, values))
		}
	}
	return published, len(origins) > 0
}

func (p *Plan) keyOrigins() []*origin {
	origins := make([]*origin, len(p.Table.Key))
	for i, column := range p.Table.Key {
		origins[i] = &p.origins[p.Table.Position(column)]
	}
	return origins
}

func publishEach(origins []*origin, tuple change.Row) (published change.Row, err error) {
	published = make(change.Row, len(tuple))
	for i := 0; i < len(tuple) && err == nil; i++ {
		published[i], err = origins[i].publish(tuple[i])
	}
	return published, err
}

// publish is what the steps make of a value in a column that is not changed beyond recall.
func (o *origin) publish(v change.Value) (_ change.Value, err error) {
	for i := 0; i < len(o.scrambles) && err == nil; i++ {
		v, err = o.scrambles[i].Apply(v)
	}
	return v, err
}
