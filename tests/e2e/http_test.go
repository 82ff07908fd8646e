package e2e

import (
	"io"
	"net"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/binwake/binwake/tests/rig"
)

// ask sends a request to the page's server, with headers as pairs, and returns the status line and the body.
func ask(t *testing.T, p *rig.Pipeline, method, path, body string, headers ...string) string {
	t.Helper()
	request, err := http.NewRequestWithContext(t.Context(), method, p.PageURL()+path, strings.NewReader(strings.ReplaceAll(body, "{db}", p.Name)))
	rig.Must(t, err)
	for pair := range slices.Chunk(headers, 2) {
		request.Header.Set(pair[0], pair[1])
		if pair[0] == "Host" {
			request.Host = pair[1]
		}
	}
	response, err := http.DefaultClient.Do(request)
	rig.Must(t, err)
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	rig.Must(t, err)
	return response.Status + "\n" + strings.ReplaceAll(string(text), p.Name, "db")
}

func bearer(key string) []string { return []string{"Authorization", "Bearer " + key} }

func TestHTTPServesMonitorsAndNoOtherSite(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY); INSERT INTO t VALUES (1)")
	p.Start().AwaitEqual()
	login := bearer(p.DataFile("secret"))
	await := func(path, text string, headers ...string) {
		t.Helper()
		p.Eventually(func() string {
			if answer := ask(t, p, "GET", path, "", headers...); !strings.Contains(answer, text) {
				return path + " lacks " + text + ":\n" + answer
			}
			return ""
		})
	}
	await("/healthz", "200 OK")
	await("/readyz", "200 OK")
	await("/status", `"healthy":true`, login...)
	await("/metrics", `binwake_sink_lag_records{sink="copy",table="db.t"} 0`)
	await("/connectors", `["db","copy"]`)
	await("/connectors?expand=status", `"copy":{"status":{"name":"copy"`)
	await("/connectors/"+p.Name+"/status", `"tasks":[{"id":0,"state":"RUNNING","worker_id":"127.0.0.1:`)
	await("/connectors/other/status", `{"error_code":404`)
	p.To.Exec("RENAME TABLE t TO away")
	await("/connectors/copy/status", `"state":"FAILED"`)
	await("/metrics", "binwake_healthy 0")

	const resync = `{"action":"resync","table":"{db}.t"}`
	json := slices.Concat(login, []string{"Content-Type", "application/json"})
	rig.Contains(t, ask(t, p, "GET", "/api/records?table="+p.Name+".t", "", append(login, "Host", "other.example")...), "403")
	rig.Contains(t, ask(t, p, "GET", "/metrics", "", "Host", "other.example"), "403")
	rig.Contains(t, ask(t, p, "POST", "/api/jobs", resync, append(json, "Sec-Fetch-Site", "same-site")...), "403")
	rig.Contains(t, ask(t, p, "POST", "/api/jobs", resync, append(json, "Origin", "http://other.example")...), "403")
	rig.Contains(t, ask(t, p, "POST", "/api/jobs", resync, append(login, "Content-Type", "text/plain")...), "400")
	rig.Contains(t, ask(t, p, "GET", "/api/jobs", "", login...), "405")
	rig.Contains(t, ask(t, p, "POST", "/api/jobs", `{"action":"retry all","tabel":"x"}`, json...), "400", "tabel")
	rig.Contains(t, ask(t, p, "POST", "/api/jobs", resync, json...), "200 OK", `"state":"running"`)
}

func TestHTTPNeedsItsTokenAndItsAddress(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Must(t, err)
	defer taken.Close()
	p := rig.New(t, rig.Options{YAML: "http: {address: \"0.0.0.0:8080\"}"})
	rig.Contains(t, p.Try("status").Stderr, "set http.token")
	p.YAML = "http: {address: \"" + taken.Addr().String() + "\"}"
	p.Configure()
	rig.Contains(t, p.Try("run").Stderr, "http.address", "address already in use")

	const token = "0123456789abcdef"
	p.YAML = "http: {address: \"127.0.0.1:0\", token: " + token + "}"
	p.Configure()
	p.Start().AwaitLog("the web page is ready")
	rig.Contains(t, ask(t, p, "GET", "/healthz", ""), "200 OK")
	for _, path := range []string{"/", "/metrics", "/connectors", "/api/overview"} {
		rig.Contains(t, ask(t, p, "GET", path, ""), "401")
		rig.Contains(t, ask(t, p, "GET", path, "", bearer(p.DataFile("secret"))...), "401")
	}
	rig.Contains(t, ask(t, p, "GET", "/status", "", "Authorization", "Bearer "+token+"0"), "401")
	rig.Contains(t, ask(t, p, "GET", "/status", "", "Authorization", "Bearer "+token, "Host", "binwake.example"), "200 OK")
	rig.Contains(t, ask(t, p, "GET", "/", "", "Authorization", "Basic OjAxMjM0NTY3ODlhYmNkZWY="), "200 OK", "<title>binwake")
	p.Stop()
}
