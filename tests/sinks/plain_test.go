//go:build sinks

package sinks

import (
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/config/importer"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
	"github.com/binwake/binwake/tests/stores"
)

// producerOf writes to a pipeline's embedded broker. An empty key or value is none.
func producerOf(t *testing.T, p *rig.Pipeline) (*kadm.Client, func(topic string, partition int32, keysAndValues ...string)) {
	orNil := func(text string) []byte {
		if text == "" {
			return nil
		}
		return []byte(text)
	}
	return kadm.NewClient(p.EmbeddedClient()), func(topic string, partition int32, keysAndValues ...string) {
		t.Helper()
		var records []*kgo.Record
		for pair := range slices.Chunk(keysAndValues, 2) {
			records = append(records, &kgo.Record{Topic: topic, Partition: partition, Key: orNil(pair[0]), Value: orNil(pair[1])})
		}
		client := p.EmbeddedClient(kgo.RecordPartitioner(kgo.ManualPartitioner()))
		rig.Must(t, client.ProduceSync(t.Context(), records...).FirstErr())
	}
}

// awaitDocuments waits for an index's documents, each as id=source without binwake's stamp.
func awaitDocuments(t *testing.T, p *rig.Pipeline, index string, want ...string) {
	t.Helper()
	path := stores.OpenSearchServer(t).Address + "/" + index
	p.Eventually(func() string {
		stores.Request(t, http.MethodGet, stores.OpenSearchServer(t).Address+"/_cluster/health/"+index+"?wait_for_status=yellow&timeout=2m", "")
		stores.Request(t, http.MethodPost, path+"/_refresh", "")
		var reply struct {
			Hits struct {
				Hits []struct {
					ID     string                     `json:"_id"`
					Source map[string]json.RawMessage `json:"_source"`
				}
			}
		}
		rig.Must(t, json.Unmarshal(stores.Request(t, http.MethodGet, path+"/_search?size=100", ""), &reply))
		got := map[string]bool{}
		for _, hit := range reply.Hits.Hits {
			delete(hit.Source, "_binwake")
			source, _ := json.Marshal(hit.Source)
			got[hit.ID+"="+string(source)] = true
		}
		if listed := slices.Sorted(maps.Keys(got)); !slices.Equal(listed, want) {
			return fmt.Sprintf("index %s has %s, want %s", index, listed, want)
		}
		return ""
	})
}

func TestImportedSearchSinksApplyPlainTopics(t *testing.T) {
	t.Parallel()
	orders, clicks := rig.Unique("shop.orders"), rig.Unique("clicks")
	connector := func(name, topic, keyIgnore string) importer.File {
		text, _ := json.Marshal(map[string]string{
			"name": name, "connector.class": "io.confluent.connect.elasticsearch.ElasticsearchSinkConnector", "topics": topic,
			"connection.url": "http://" + stores.OpenSearchServer(t).Address, "key.ignore": keyIgnore,
			"errors.tolerance": "all", "errors.deadletterqueue.topic.name": "dlq.search",
		})
		return importer.File{Name: name + ".json", Text: text}
	}
	imported, err := importer.Import([]importer.File{connector("orders", orders, "false"), connector("clicks", clicks, "true")})
	rig.Must(t, err)
	p := rig.FromText(t, imported.YAML+"http: {address: 'off'}\n").Start()
	admin, send := producerOf(t, p)

	const exact = `{"n":9007199254740993,"price":0.10000000000000000000001,"tags":[{"on":true}]}`
	send(orders, 0, "a", `{"n":1}`, "gone", `{}`, "b", strings.ReplaceAll(exact, ",", ",\n "), "gone", "", "a", `{"n":2}`,
		"c", "not JSON", "", `{"n":3}`, "d", `{"_id":1}`, "a", `{"n":"no number"}`, "moves", `{"n":4}`)
	send(clicks, 0, "k", `{"n":1}`, "k", "", "", `{"n":1}`)
	awaitDocuments(t, p, orders, `a={"n":2}`, "b="+exact, `moves={"n":4}`)
	awaitDocuments(t, p, clicks, clicks+`+0+0={"n":1}`, clicks+`+0+2={"n":1}`)
	letters := p.AwaitKind(problem.DeadLetters, "4 records")
	rig.Contains(t, p.Run("dlq", "list", orders), "not JSON", "has no key", "_id")
	if ends, err := admin.ListEndOffsets(t.Context(), "dlq.search"); err != nil || ends["dlq.search"][0].Offset < 4 {
		t.Errorf("the named dead-letter topic ends at %v: %v", ends, err)
	}
	p.Follow(letters.Cure, rig.ByHand("send them again", func() {}))
	p.AwaitHealthy()

	// A key that moves to a new partition has a lower offset there.
	_, err = admin.UpdatePartitions(t.Context(), 2, orders)
	rig.Must(t, err)
	send(orders, 1, "moves", `{"n":5}`, "a", "")
	awaitDocuments(t, p, orders, "b="+exact, `moves={"n":5}`)
	p.AwaitHealthy()

	p.Kill()
	stores.Request(t, http.MethodDelete, stores.OpenSearchServer(t).Address+"/"+orders, "")
	p.Start().Follow(p.AwaitKind(problem.RowsLost).Cure)
	awaitDocuments(t, p, orders, "b="+exact, `moves={"n":5}`)

	rig.Contains(t, p.Run("tail", orders, "--from-beginning", "--max", "12"), `moves | {"n":5}`)
	rig.Contains(t, p.Run("topics", "list"), orders, clicks)
	p.Run("doctor")
	for _, command := range [][]string{{"verify"}, {"resync", orders}, {"dlq", "retry"}, {"reindex", "orders", orders}} {
		if result := p.Try(command...); result.Code != 2 || !strings.Contains(result.Stderr, "this pipeline has none") {
			t.Errorf("%s gives %+v", command, result)
		}
	}
	p.Stop()
}

func TestTablesAndRedisApplyAPlainTopic(t *testing.T) {
	t.Parallel()
	name := rig.Unique("p")
	const columns = " (id VARCHAR(20) PRIMARY KEY, n BIGINT, price DECIMAL(30, 2), paid BOOLEAN, tags JSON, at %s(3))"
	const users = " (id INT PRIMARY KEY, email VARCHAR(20) UNIQUE, name VARCHAR(20) NOT NULL)"
	my := rig.Use(t, rig.Target(t), name).Create("CREATE TABLE orders" + fmt.Sprintf(columns, "DATETIME") + "; CREATE TABLE users" + users)
	pg := rig.UsePostgres(t, stores.PostgresServer(t), server.PostgresDatabase)
	pg.Exec("CREATE SCHEMA " + name + "; CREATE TABLE " + name + ".orders" + fmt.Sprintf(columns, "timestamp"))
	pg.Exec("CREATE TABLE " + name + ".users" + users)
	text := strings.ReplaceAll(fmt.Sprintf(`name: {db}
http: {address: 'off'}
sinks:
  my: {type: mysql, url: '%s', topics: [orders, users], records: {key_columns: [id]}, targets: {orders: "{db}.orders", users: "{db}.users"}}
  pg: {type: postgres, url: '%s', topics: ['/ord.*/', users], records: {key_columns: [id]}, targets: {"*": "{db}.*"}}
`, rig.Target(t).URL("root"), stores.PostgresServer(t).URL("postgres", server.PostgresDatabase)), "{db}", name)
	p := rig.FromText(t, text).Start()
	_, send := producerOf(t, p)

	const whole = `{"n":9007199254740993,"price":1234567890123456789012.5,"paid":true,"tags":["a"],"at":"2026-03-01T12:00:00.25+02:00"}`
	send("orders", 0, "0", whole, "text", whole, "7", whole, "0", "",
		"7", `{"n":7e0}`, // the other columns stay
		"again", whole, "again", "", "again", `{"n":1}`,
		"rounds", `{"price":0.005}`, "again", `{"n":1.5}`, "unit", `{"at":1}`, "stray", `{"other":1}`)
	const rest = " 1234567890123456789012.50 yes 2026-03-01 10:00:00.25 a"
	const want = "7 7" + rest + "; again 1; text 9007199254740993" + rest
	my.Await(`SELECT CONCAT_WS(' ', id, n, price, IF(paid, 'yes', NULL), LEFT(at, 22), tags->>'$[0]') FROM orders ORDER BY id`, want)
	pg.Await(`SELECT concat_ws(' ', id, n, price, CASE WHEN paid THEN 'yes' END, at, tags->>0) FROM `+name+`.orders ORDER BY id`, want)
	p.Eventually(func() string {
		if listed := p.Run("dlq", "list"); strings.Count(listed, "\n") != 1+2*4 {
			return "each sink should have four dead letters:\n" + listed
		}
		return ""
	})

	// A record that lacks a required column stops no other, and one that waits for a unique value is never just dropped.
	send("users", 0, "1", `{"email":"a","name":"one"}`, "2", `{"email":"b"}`, "3", `{"email":"a","name":"waits"}`, "3", `{"name":"three"}`)
	my.Await("SELECT * FROM users ORDER BY id", "1 a one; 3 NULL three")
	pg.Await("SELECT * FROM "+name+".users ORDER BY id", "1 a one; 3 NULL three")
	p.Eventually(func() string {
		if listed := p.Run("dlq", "list", "users"); strings.Count(listed, "\n") != 1+2*2 {
			return "each sink should have two dead letters:\n" + listed
		}
		return ""
	})

	// A sink that a reload adds reads the topic from its start.
	text += fmt.Sprintf("  cache: {type: redis, url: 'redis://%s', topics: [orders], key: '%s:{key}'}\n", stores.Redis.Address(t), name)
	rig.Must(t, os.WriteFile(p.ConfigFile(), []byte(text), 0o600))
	p.Run("reload")
	p.Eventually(func() string {
		if got := stores.RedisClient(t).MGet(t.Context(), name+":text", name+":0").Val(); fmt.Sprint(got) != "["+whole+" <nil>]" {
			return fmt.Sprint("Redis has ", got)
		}
		return ""
	})
	p.Run("pause", "cache")
	rig.Contains(t, p.Try("status").Stdout, "paused")
	p.Stop()
}

func TestRunAppliesAnotherToolsTablesFromOneTopic(t *testing.T) {
	t.Parallel()
	name := rig.Unique("p")
	to := rig.Use(t, rig.Target(t), name).Create("CREATE TABLE a (id INT PRIMARY KEY); CREATE TABLE b LIKE a")
	p := rig.FromText(t, fmt.Sprintf("name: %s\nhttp: {address: 'off'}\nformat: maxwell\ntopic: maxwell\n"+
		"sinks: {copy: {type: mysql, url: '%s', tables: [%[1]s.a, %[1]s.b]}}", name, rig.Target(t).URL("root"))).Start()
	_, send := producerOf(t, p)
	for id, table := range []string{"a", "b", "other", "a"} {
		send("maxwell", 0, "", fmt.Sprintf(`{"database":%q,"table":%q,"type":"insert","primary_key_columns":["id"],"data":{"id":%d}}`, name, table, id))
	}
	to.Await("SELECT 'a', id FROM a UNION SELECT 'b', id FROM b ORDER BY id", "a 0; b 1; a 3")
	if status := p.AwaitHealthy(); len(status.Tables) != 2 {
		t.Errorf("status lists %+v", status.Tables)
	}
	p.Stop()
}
