package redis

import (
	"context"
	"fmt"
	"iter"
	"slices"
	"strconv"
	"strings"
	"time"

	goredis "github.com/redis/go-redis/v9"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/document"
	"github.com/binwake/binwake/internal/sink/ledger"
)

// values is the document.Store. One hash per table maps each row's key to its stamp.
type values struct{ *server }

// putScript takes the hash, then a key and its tombstone per row; the expiry and a tombstone's life,
// then a stamp and a body per row. Ranks are compared as 19 digits, which Lua's numbers cannot hold.
const putScript = `
for i = 2, #KEYS, 2 do
  local key, tombstone, stamp, body = KEYS[i], KEYS[i + 1], ARGV[i + 1], ARGV[i + 2]
  local last = stamp ~= '' and (redis.call('HGET', KEYS[1], key) or redis.call('GET', tombstone))
  if not last or string.sub(last, 1, 19) < string.sub(stamp, 1, 19) then
    if body == '' then
      if stamp ~= '' then redis.call('SET', tombstone, stamp, 'PX', ARGV[2]) end
      redis.call('DEL', key)
      redis.call('HDEL', KEYS[1], key)
    else
      if ARGV[1] == '0' then redis.call('SET', key, body) else redis.call('SET', key, body, 'PX', ARGV[1]) end
      if stamp ~= '' then redis.call('HSET', KEYS[1], key, stamp) end
    end
  end
end
return 0`

// formatStamp writes "rank format stream version shape", or nothing for a sample event's row.
func formatStamp(d *document.Document) []byte {
	if d.Rank == 0 {
		return nil
	}
	stamp := fmt.Appendf(make([]byte, 0, 48), "%019d", d.Rank)
	for _, n := range [...]int64{document.Format, d.Stream, d.Version, d.Shape} {
		stamp = strconv.AppendInt(append(stamp, ' '), n, 10)
	}
	return stamp
}

func parseStamp(stamp string, d *document.Document) error {
	_, err := fmt.Sscanf(stamp, "%d %d %d %d %d", &d.Rank, &d.Format, &d.Stream, &d.Version, &d.Shape)
	return err
}

func (values) Define(context.Context, sink.Route, []*change.Table, bool) error { return nil }

func (v values) Put(ctx context.Context, route sink.Route, documents []document.Document) error {
	prefix, suffix := v.affixes(route)
	pipeline, tombstones := v.client.Pipeline(), own(route, "deleted:")
	for slice := range slices.Chunk(documents, sliceKeys) {
		keys := []string{own(route, "rows")}
		args := []any{time.Duration(v.cfg.Expiry).Milliseconds(), ledger.TombstoneLife.Milliseconds()}
		for i := range slice {
			d := &slice[i]
			if key := prefix + d.ID + suffix; strings.HasPrefix(key, bookkeeping) {
				d.Err = errReserved
			} else {
				keys, args = append(keys, key, tombstones+d.ID), append(args, formatStamp(d), d.Body)
			}
		}
		pipeline.Eval(ctx, putScript, keys, args...)
	}
	_, err := pipeline.Exec(ctx)
	return v.explain(err)
}

func (v values) Get(ctx context.Context, route sink.Route, ids []string) ([][]byte, error) {
	prefix, suffix := v.affixes(route)
	bodies := make([][]byte, 0, len(ids))
	for slice := range slices.Chunk(ids, sliceKeys) {
		keys := make([]string, len(slice))
		for i, id := range slice {
			keys[i] = prefix + id + suffix
		}
		found, err := v.client.MGet(ctx, keys...).Result()
		if err != nil {
			return nil, v.explain(err)
		}
		for _, value := range found {
			var body []byte
			if text, ok := value.(string); ok {
				body = []byte(text)
			}
			bodies = append(bodies, body)
		}
	}
	return bodies, nil
}

// Scan goes through the stamps. Only a look at the whole table also searches for rows without one.
func (v values) Scan(ctx context.Context, route sink.Route, query document.Query) iter.Seq2[[]document.Document, error] {
	return func(yield func([]document.Document, error) bool) {
		stamps := v.pages(func(cursor uint64) *goredis.ScanCmd {
			return v.client.HScan(ctx, own(route, "rows"), cursor, "", 4*sliceKeys)
		})
		for pairs, err := range stamps {
			var found []document.Document
			if err == nil {
				found, err = v.stamped(ctx, route, query, pairs)
			}
			if !yield(found, err) || err != nil {
				return
			}
		}
		if query.Scope != nil || query.ShapeBelow > 0 {
			return
		}
		prefix, suffix := v.affixes(route)
		for keys, err := range v.matching(ctx, prefix, suffix) {
			var found []document.Document
			if err == nil {
				found, err = v.unstamped(ctx, route, query.Table, keys)
			}
			if !yield(found, err) || err != nil {
				return
			}
		}
	}
}

func (v values) stamped(ctx context.Context, route sink.Route, query document.Query, pairs []string) (found []document.Document, err error) {
	prefix, suffix := v.affixes(route)
	for pair := range slices.Chunk(pairs, 2) {
		id, current := idOf(pair[0], prefix, suffix)
		d := document.Document{ID: id}
		if parseStamp(pair[1], &d) != nil {
			return nil, fmt.Errorf("the hash %s is damaged; delete it, and run %s", own(route, "rows"), sink.ResyncCommand(route.Table, true))
		}
		if current && query.Matches(d.Stamp) {
			found = append(found, d)
		}
	}
	return found, v.fill(ctx, route, found)
}

// unstamped returns the rows among some keys. An application's key that merely fits the pattern is none.
func (v values) unstamped(ctx context.Context, route sink.Route, table *change.Table, keys []string) (found []document.Document, err error) {
	stamps, err := v.client.HMGet(ctx, own(route, "rows"), keys...).Result()
	if err != nil {
		return nil, v.explain(err)
	}
	prefix, suffix := v.affixes(route)
	for i, key := range keys {
		if id, ok := idOf(key, prefix, suffix); ok && stamps[i] == nil {
			found = append(found, document.Document{ID: id})
		}
	}
	err = v.fill(ctx, route, found)
	return slices.DeleteFunc(found, func(d document.Document) bool {
		key := document.Key(table, d.Body)
		return key == nil || ledger.ID(key) != d.ID
	}), err
}

// idOf takes the template off a key, and reports whether it fits.
func idOf(key, prefix, suffix string) (id string, ok bool) {
	id, starts := strings.CutPrefix(key, prefix)
	id, ends := strings.CutSuffix(id, suffix)
	return id, starts && ends
}

func (v values) fill(ctx context.Context, route sink.Route, documents []document.Document) error {
	ids := make([]string, len(documents))
	for i, d := range documents {
		ids[i] = d.ID
	}
	bodies, err := v.Get(ctx, route, ids)
	for i, body := range bodies {
		documents[i].Body = body
	}
	return err
}
