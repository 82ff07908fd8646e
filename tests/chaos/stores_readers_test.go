//go:build chaos

package chaos

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/stores"
)

// sinkOf is the YAML of one sink, which gets every table.
func sinkOf(t *testing.T, kind stores.Kind, name string, batchSize int, more string) string {
	return fmt.Sprintf("%s: {%s, batch_size: %d, %s}\n", name, kind.Settings(kind.Address(t)), batchSize, more)
}

type search struct{ t *testing.T }

func newSearch(t *testing.T) store { return search{t} }

func (s search) sinks(batchSize int) string {
	return sinkOf(s.t, stores.OpenSearch, "search", batchSize, "")
}

func (search) rebuild(table change.Name) []string {
	return []string{"reindex", "search", table.String()}
}

func (s search) rows(table change.Name) []stores.Row { return stores.OpenSearch.Read(s.t, table) }

// anchors lets a request fail only if its index is replaced meanwhile, as the server then ends what runs on that.
func (s search) anchors(table change.Name) (count int, readable bool) {
	before := s.indexOf(table)
	var reply struct{ Count int }
	err := s.get(table, "/_refresh", new(any))
	if err == nil {
		err = s.get(table, "/_count?q=id:%3C0", &reply)
	}
	if err != nil {
		s.t.Logf("  a search has failed: %v", err)
		// The server stops the shards a moment before it shows the new alias.
		for began := time.Now(); s.indexOf(table) == before; time.Sleep(watchInterval) {
			if time.Since(began) > swapTime {
				s.t.Fatalf("a search of %s has failed, though that is still the table's index", before)
			}
		}
		err = s.get(table, "/_count?q=id:%3C0", &reply)
	}
	rig.Must(s.t, err)
	return reply.Count, true
}

// swapTime is how long the server may take to apply one change of aliases.
const swapTime = 5 * time.Second

// indexOf names the index that a table's name leads to.
func (s search) indexOf(table change.Name) string {
	var indexes map[string]any
	rig.Must(s.t, s.get(table, "/_alias", &indexes))
	return strings.Join(slices.Sorted(maps.Keys(indexes)), " ")
}

func (s search) get(table change.Name, path string, reply any) error {
	request, err := http.NewRequestWithContext(s.t.Context(), http.MethodGet, "http://"+stores.Index(s.t, table)+path, nil)
	rig.Must(s.t, err)
	response, err := http.DefaultClient.Do(request)
	rig.Must(s.t, err)
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return fmt.Errorf("GET %s: %s", path, response.Status)
	}
	return json.NewDecoder(response.Body).Decode(reply)
}

func (s search) totals(orders change.Name, q question) (answers []stores.Row) {
	var aggregations []string
	for _, total := range q.totals {
		kind := strings.Replace(total[0], "count", "value_count", 1)
		aggregations = append(aggregations, fmt.Sprintf(`"%s_%s":{%q:{"field":%[2]q}}`, total[0], total[1], kind))
	}
	stores.Request(s.t, http.MethodPost, stores.Index(s.t, orders)+"/_refresh", "")
	for number, f := range q.filters {
		body := fmt.Sprintf(`{"size":0,"query":%s,"aggs":{%s}}`, f.search, strings.Join(aggregations, ","))
		var reply struct {
			Aggregations map[string]struct{ Value json.Number }
		}
		rig.Must(s.t, json.Unmarshal(stores.Request(s.t, http.MethodPost, stores.Index(s.t, orders)+"/_search", body), &reply))
		answer := stores.Row{"number": strconv.Itoa(number)}
		for name, total := range reply.Aggregations {
			// Over no rows, the server's sum is 0 and SQL's is NULL.
			if name == "count_id" || reply.Aggregations["count_id"].Value != "0" {
				answer[name] = total.Value.String()
			}
		}
		answers = append(answers, answer)
	}
	return answers
}

// cache has every table as JSON under its id, and the customers also as hashes under their addresses.
type cache struct{ t *testing.T }

func newCache(t *testing.T) store { return cache{t} }

func (c cache) sinks(batchSize int) string {
	return sinkOf(c.t, stores.Redis, "cache", batchSize, "") +
		sinkOf(c.t, stores.Redis, "logins", batchSize, `mode: hash, tables: ["{db}.customers"], key: "{database}-login:{email}"`)
}

func (cache) rebuild(table change.Name) []string { return []string{"resync", table.String(), "--wait"} }

func (c cache) rows(table change.Name) []stores.Row {
	rows := stores.Redis.Read(c.t, table)
	client := stores.RedisClient(c.t)
	for _, row := range rows {
		value, err := client.Get(c.t.Context(), table.Database+":"+table.Table+":"+row["id"]).Bytes()
		var found struct{ ID json.Number }
		if err != nil || json.Unmarshal(value, &found) != nil || found.ID.String() != row["id"] {
			c.t.Fatalf("a lookup of %v by its id gives %s, %v", row, value, err)
		}
	}
	if table.Table != "customers" {
		return rows
	}
	if difference := stores.Difference(c.logins(table.Database), rows); difference != "" {
		c.t.Fatalf("status is green, and the hashes by address differ from the values by id: %s", difference)
	}
	return rows
}

func (c cache) logins(database string) (rows []stores.Row) {
	client, prefix := stores.RedisClient(c.t), database+"-login:"
	keys, err := client.Keys(c.t.Context(), prefix+"*").Result()
	rig.Must(c.t, err)
	for _, key := range keys {
		row, err := client.HGetAll(c.t.Context(), key).Result()
		rig.Must(c.t, err)
		if key != prefix+row["email"] {
			c.t.Fatalf("status is green, and %s holds %v", key, row)
		}
		rows = append(rows, row)
	}
	return rows
}

func (c cache) anchors(table change.Name) (count int, readable bool) {
	keys, err := stores.RedisClient(c.t).Keys(c.t.Context(), table.Database+":"+table.Table+":-*").Result()
	rig.Must(c.t, err)
	return len(keys), true
}

// totals has no answers, as a cache is asked by key. Rows makes those lookups.
func (cache) totals(change.Name, question) []stores.Row { return nil }

type lake struct{ t *testing.T }

func newLake(t *testing.T) store { return lake{t} }

func (l lake) sinks(batchSize int) string { return sinkOf(l.t, stores.S3, "lake", batchSize, "") }

func (lake) rebuild(table change.Name) []string { return []string{"compact", "lake", table.String()} }

func (l lake) rows(table change.Name) []stores.Row { return stores.S3.Read(l.t, table) }

// anchors passes over orders, which no query can read between some changes of type and their cure.
func (l lake) anchors(table change.Name) (count int, readable bool) {
	if table.Table == "orders" {
		return 0, false
	}
	return len(stores.Duck(l.t, "SELECT id FROM ("+stores.CurrentRows(l.t, table)+") WHERE id < 0")), true
}

func (l lake) totals(orders change.Name, q question) []stores.Row {
	asked := q.sql("orders", func(f filter) string { return cmp.Or(f.duckDB, f.mySQL) })
	return stores.Duck(l.t, "CREATE TABLE orders AS "+stores.CurrentRows(l.t, orders)+"; "+asked+" ORDER BY number")
}
