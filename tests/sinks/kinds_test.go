//go:build sinks

package sinks

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"encoding/xml"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"sync"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/tests/compare"
	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
)

// kind is one type of sink, with a reader that shares no code with it.
type kind struct {
	name     string
	address  func(testing.TB) string
	settings func(address string) string
	read     func(testing.TB, change.Name) []row
	// writes is in the request that writes rows, and in none before it.
	writes string
}

var (
	openSearchServer = rig.Shared(server.StartOpenSearch)
	redisServer      = rig.Shared(func(ctx context.Context) (*server.Store, error) { return server.StartRedis(ctx) })
	s3Server         = rig.Shared(server.StartS3)
	lakeOnce         sync.Once
	lakeAddress      string
)

var (
	mysqlKind = kind{
		name: "mysql", read: readMySQL, writes: "`things`",
		address: func(t testing.TB) string { return rig.Target(t).Address },
		settings: func(address string) string {
			return "type: mysql, schema_evolution: follow, url: 'mysql://root@" + address + "'"
		},
	}
	openSearchKind = kind{
		name: "opensearch", read: readOpenSearch, writes: "/_bulk",
		address:  func(t testing.TB) string { return openSearchServer(t).Address },
		settings: func(address string) string { return "type: opensearch, url: 'http://" + address + "'" },
	}
	redisKind = kind{
		name: "redis", read: readRedis, writes: "HGET",
		address:  func(t testing.TB) string { return redisServer(t).Address },
		settings: func(address string) string { return "type: redis, url: 'redis://" + address + "'" },
	}
	s3Kind = kind{
		name: "s3", writes: "binwake_date", address: s3Address,
		settings: func(address string) string {
			return "type: s3, url: 's3://lake/cdc', endpoint: 'http://" + address + "'"
		},
		read: func(t testing.TB, table change.Name) []row { return readLake(t, table, "COLUMNS(*)::VARCHAR") },
	}
	documentKinds = []kind{openSearchKind, redisKind}
	storeKinds    = []kind{openSearchKind, redisKind, s3Kind}
	allKinds      = []kind{mysqlKind, openSearchKind, redisKind, s3Kind}
)

// s3Address gives moto one request at a time: unlike S3's, its conditional writes are not atomic.
func s3Address(t testing.TB) string {
	moto := s3Server(t).Address
	lakeOnce.Do(func() {
		var turn sync.Mutex
		proxy := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: moto})
		front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			body, err := io.ReadAll(r.Body)
			if err != nil {
				panic(http.ErrAbortHandler)
			}
			turn.Lock()
			defer turn.Unlock()
			r.Body = io.NopCloser(bytes.NewReader(body))
			proxy.ServeHTTP(w, r)
		}))
		rig.AtExit(front.Close)
		lakeAddress = front.Listener.Addr().String()
		request(t, http.MethodPut, lakeAddress+"/lake", "")
	})
	return lakeAddress
}

// request fails the test unless a server takes it.
func request(t testing.TB, method, target, body string) []byte {
	t.Helper()
	r, err := http.NewRequestWithContext(t.Context(), method, "http://"+target, strings.NewReader(body))
	rig.Must(t, err)
	if r.Header.Set("Content-Type", "application/json"); strings.Contains(target, "/lake") {
		r.Header.Set("Authorization", "AWS4-HMAC-SHA256 Credential=testing/20260101/us-east-1/s3/aws4_request") // moto checks no signature
	}
	response, err := http.DefaultClient.Do(r)
	rig.Must(t, err)
	defer response.Body.Close()
	answer, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode >= http.StatusMultipleChoices {
		t.Fatalf("%s %s: %s %v\n%s", method, target, response.Status, err, answer)
	}
	return answer
}

func parseRow(t testing.TB, object []byte) row {
	t.Helper()
	var members map[string]json.RawMessage
	rig.Must(t, json.Unmarshal(object, &members))
	r := row{}
	for name, raw := range members {
		value := string(raw)
		if _ = json.Unmarshal(raw, &value); string(raw) != "null" && name != "_binwake" {
			r[name] = value
		}
	}
	return r
}

func readMySQL(t testing.TB, table change.Name) []row {
	return query(t, rig.Target(t).DB, "SELECT * FROM "+compare.Quote(table.Database)+"."+compare.Quote(table.Table))
}

func query(t testing.TB, db *sql.DB, statement string) (rows []row) {
	t.Helper()
	result, err := db.QueryContext(t.Context(), statement)
	rig.Must(t, err)
	defer result.Close()
	names, err := result.Columns()
	rig.Must(t, err)
	for result.Next() {
		cells, into, r := make([]sql.NullString, len(names)), make([]any, len(names)), row{}
		for i := range cells {
			into[i] = &cells[i]
		}
		rig.Must(t, result.Scan(into...))
		for i, cell := range cells {
			if cell.Valid {
				r[names[i]] = cell.String
			}
		}
		rows = append(rows, r)
	}
	rig.Must(t, result.Err())
	return rows
}

func index(t testing.TB, table change.Name) string {
	return openSearchServer(t).Address + "/" + table.String()
}

func readOpenSearch(t testing.TB, table change.Name) []row {
	return search(t, table, `{"match_all":{}}`)
}

func search(t testing.TB, table change.Name, query string) (rows []row) {
	t.Helper()
	request(t, http.MethodPost, index(t, table)+"/_refresh", "")
	var reply struct {
		Hits struct {
			Hits []struct {
				Source json.RawMessage `json:"_source"`
			}
		}
	}
	rig.Must(t, json.Unmarshal(request(t, http.MethodPost, index(t, table)+"/_search?size=10000", `{"query":`+query+"}"), &reply))
	for _, hit := range reply.Hits.Hits {
		rows = append(rows, parseRow(t, hit.Source))
	}
	return rows
}

func redisClient(t testing.TB) *redis.Client { return redisAt(t, redisServer(t).Address) }

func redisAt(t testing.TB, address string) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: address, Protocol: 2, ReadTimeout: rig.Patience})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func readRedis(t testing.TB, table change.Name) (rows []row) {
	client := redisClient(t)
	keys, err := client.Keys(t.Context(), table.Database+":"+table.Table+":*").Result()
	rig.Must(t, err)
	for _, key := range keys {
		value, err := client.Get(t.Context(), key).Bytes()
		rig.Must(t, err)
		rows = append(rows, parseRow(t, value))
	}
	return rows
}

// download copies a table's files into a folder, and returns that and their names.
func download(t testing.TB, table change.Name) (dir string, names []string) {
	t.Helper()
	dir, lake, prefix := t.TempDir(), s3Address(t)+"/lake", "cdc/"+table.Database+"/"+table.Table+"/"
	var listing struct {
		Contents    []struct{ Key string }
		IsTruncated bool
	}
	rig.Must(t, xml.Unmarshal(request(t, http.MethodGet, lake+"?max-keys=100000&prefix="+url.QueryEscape(prefix), ""), &listing))
	if listing.IsTruncated {
		t.Fatal("the table has more files than one listing holds")
	}
	for _, object := range listing.Contents {
		name := strings.TrimPrefix(object.Key, prefix)
		path := filepath.Join(dir, name)
		rig.Must(t, os.MkdirAll(filepath.Dir(path), 0o700))
		rig.Must(t, os.WriteFile(path, request(t, http.MethodGet, lake+"/"+object.Key, ""), 0o600))
		names = append(names, name)
	}
	return dir, names
}

var documentedQuery = regexp.MustCompile("(?s)```sql\n(WITH log AS .*?);\n```")

// readLake selects from the result of the query in docs/s3.md.
func readLake(t testing.TB, table change.Name, columns string) (rows []row) {
	t.Helper()
	dir, names := download(t, table)
	if len(names) == 0 {
		return nil
	}
	page, err := os.ReadFile("../../docs/s3.md")
	rig.Must(t, err)
	current := strings.ReplaceAll(string(documentedQuery.FindSubmatch(page)[1]), "s3://lake/cdc/shop/orders", dir)
	if strings.HasSuffix(names[0], ".jsonl.gz") {
		current = strings.NewReplacer("read_parquet", "read_json", ".parquet", ".jsonl.gz").Replace(current)
	}
	return duck(t, "SELECT "+columns+" FROM ("+current+")")
}

func duck(t testing.TB, statement string) (rows []row) {
	t.Helper()
	program, err := server.DuckDB(t.Context())
	rig.Must(t, err)
	var stderr bytes.Buffer
	command := exec.CommandContext(t.Context(), program, "-no-init", "-bail", "-jsonlines", "-c", "SET autoinstall_known_extensions = false; "+statement)
	command.Stderr = &stderr
	output, err := command.Output()
	if err != nil {
		t.Fatalf("%v\n%s", err, stderr.String())
	}
	if output = bytes.TrimSpace(output); string(output) == "{" { // how it prints no rows
		return nil
	}
	for line := range bytes.Lines(output) {
		rows = append(rows, parseRow(t, line))
	}
	return rows
}
