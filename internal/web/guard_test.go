package web

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/problem"
)

const (
	secret, rowValue = "the-secret-in-data_dir", "ann@example.com"
	token, readToken = "the-token-in-the-configuration", "the-token-for-a-colleague"
)

// troubledSite returns a site whose status never ages, and has a row's value in the text of every problem.
func troubledSite(token, secret config.Secret) *site {
	bad := problem.Problem{Kind: problem.SinkFailing, Reason: "Duplicate entry '" + rowValue + "'", Cure: rowValue, Alternative: rowValue, Detail: rowValue}
	status := &control.Status{
		Capture: control.CaptureStatus{Problem: &bad}, Warnings: []problem.Problem{bad},
		Tables: []control.TableStatus{{
			Table: "shop.users", Problem: &bad, LastResync: rowValue, Snapshot: &control.SnapshotStatus{Reason: rowValue},
			Sinks: []control.SinkStatus{{Sink: "copy", LastError: rowValue, Problems: []problem.Problem{bad}}},
		}},
	}
	ctl := &control.Control{Config: &config.Config{Name: "shop", Sinks: map[string]*config.Sink{"copy": {}}}}
	guard := newGuard(config.HTTP{Token: token, ReadToken: readToken}, secret)
	s := newSite(Pipeline{Control: func() *control.Control { return ctl }}, nil, guard, nil)
	later := time.Now().Add(time.Hour)
	s.monitor.looks[everything] = &look{began: later, ended: later, control: ctl}
	s.monitor.picture = s.monitor.picture.withStatus(status, later)
	return s
}

func (s *site) ask(route, authorization string) *httptest.ResponseRecorder {
	method, path, _ := strings.Cut(route, " ")
	request := httptest.NewRequest(method, "http://127.0.0.1:8080"+path, nil)
	request.Header.Set("Authorization", authorization)
	answer := httptest.NewRecorder()
	s.handler().ServeHTTP(answer, request)
	return answer
}

var (
	openRoutes = []string{
		"GET /", "GET /main.js", "GET /views/job.js", "GET /metrics", "GET /connectors", "GET /connectors?expand=status&expand=info",
		"GET /connectors/shop/status", "GET /connectors/copy/status",
	}
	closedRoutes = []string{
		"GET /status", "GET /api/session", "GET /api/overview", "GET /api/records?table=shop.users", "HEAD /api/records", "GET /api/dead-letters",
		"GET /api/tables", "GET /api/table", "GET /api/description", "GET /api/record", "GET /api/records?key=" + secret,
		"POST /api/jobs", "DELETE /api/jobs/1", "GET /api/jobs/1/differences",
		"PUT /connectors/copy/pause", "PUT /connectors/copy/resume", "POST /connectors/copy/restart", "POST /connectors/copy/tasks/0/restart",
		// Nothing serves these, and they would be closed if something did.
		"GET /api/new", "GET /debug/pprof/heap", "GET /connectors/copy", "GET /connectors/copy/config", "POST /connectors",
		"DELETE /connectors/copy", "POST /metrics",
	}
)

func TestClosedRoutesRefuseAllButALogin(t *testing.T) {
	earlier := troubledSite("", secret)
	wrong := []string{"", "Bearer ", "Basic Og==", "Bearer " + secret[1:], "Bearer " + secret + "x", "Bearer " + string(earlier.guard.session)}
	for name, s := range map[string]*site{"run": troubledSite("", secret), "the capture service": troubledSite("", ""), "a token": troubledSite(token, secret)} {
		for _, route := range closedRoutes {
			for _, authorization := range wrong {
				if answer := s.ask(route, authorization); answer.Code != http.StatusUnauthorized {
					t.Errorf("under %s, %s with %q gives %d", name, route, authorization, answer.Code)
				}
			}
		}
	}
}

func TestOpenRoutesHoldNoRowValue(t *testing.T) {
	s := troubledSite("", secret)
	for _, route := range openRoutes {
		if answer := s.ask(route, ""); answer.Code != http.StatusOK || strings.Contains(answer.Body.String(), rowValue) {
			t.Errorf("%s gives %d: %s", route, answer.Code, answer.Body)
		}
	}
	for authorization, want := range map[string]string{"": `"FAILED","worker_id":"","trace":"shop.users: sink_failing; run binwake status`, "Bearer " + secret: rowValue} {
		if body := s.ask("GET /connectors/copy/status", authorization).Body.String(); !strings.Contains(body, want) {
			t.Errorf("with %q, the status lacks %s: %s", authorization, want, body)
		}
	}
}

func TestTheSecretIsTradedForASession(t *testing.T) {
	s := troubledSite("", secret)
	answer := s.ask("GET /api/session", "Bearer "+secret)
	session := strings.Trim(answer.Body.String(), "\"\n")
	if session == secret || answer.Header().Get("Set-Cookie") != "" {
		t.Errorf("the browser is given %q, with %v", session, answer.Header())
	}
	if code := s.ask("GET /status", "Bearer "+session).Code; code != http.StatusOK {
		t.Errorf("the session gives %d", code)
	}
}

func TestATokenClosesTheOpenRoutesToo(t *testing.T) {
	s := troubledSite(token, secret)
	for _, route := range openRoutes {
		without, with := s.ask(route, "Bearer "+secret), s.ask(route, "Bearer "+token)
		if without.Code != http.StatusUnauthorized || !strings.HasPrefix(without.Header().Get("WWW-Authenticate"), "Basic") || with.Code != http.StatusOK {
			t.Errorf("%s gives %d without the token, and %d with it", route, without.Code, with.Code)
		}
	}
}

func TestAReaderChangesNothing(t *testing.T) {
	for name, s := range map[string]*site{"run": troubledSite("", secret), "a token": troubledSite(token, secret)} {
		keys := []string{readToken}
		if s.guard.token == "" {
			keys = append(keys, strings.Trim(s.ask("GET /api/session", "Bearer "+readToken).Body.String(), "\"\n"))
		}
		for _, key := range keys {
			if body := s.ask("GET /api/overview", "Bearer "+key).Body.String(); !strings.Contains(body, `"read_only":true`) {
				t.Errorf("under %s, a reader's overview is %s", name, body)
			}
			for _, route := range closedRoutes {
				changes := !strings.HasPrefix(route, "GET") && !strings.HasPrefix(route, "HEAD")
				if changes && s.ask(route, "Bearer "+key).Code != http.StatusForbidden {
					t.Errorf("under %s, a reader is not refused %s", name, route)
				}
			}
		}
	}
}
