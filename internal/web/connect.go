package web

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	"github.com/binwake/binwake/internal/problem"
)

// The states of a connector and of its task.
const (
	running = "RUNNING"
	paused  = "PAUSED"
	failed  = "FAILED"
)

// connectorStatus is in the shape of Kafka Connect's. Capture is a source connector with the
// pipeline's name, and each sink a sink connector. Each has one task.
type connectorStatus struct {
	Name      string      `json:"name"`
	Connector workerState `json:"connector"`
	Tasks     []taskState `json:"tasks"`
	Type      string      `json:"type"`
}

type workerState struct {
	State    string `json:"state"`
	WorkerID string `json:"worker_id"`
}

type taskState struct {
	ID int `json:"id"`
	workerState
	Trace string `json:"trace,omitempty"`
}

// connectorStatuses gives a problem's text only to those who are logged in, and its kind to others.
func (s *site) connectorStatuses(r *http.Request) ([]connectorStatus, error) {
	status, err := s.openStatus(r)
	if err != nil {
		return nil, err
	}
	loggedIn := s.guard.loggedIn(r)
	problems := map[string][]string{} // by sink, and capture's under ""
	states := map[string]string{}     // by sink. One is paused once all of its tables are
	note := func(owner, where string, p *problem.Problem) {
		if p == nil {
			return
		}
		text := string(p.Kind) + "; " + askStatus
		if loggedIn {
			text = p.Error()
		}
		problems[owner] = append(problems[owner], where+": "+text)
	}
	note("", "capture", status.Capture.Problem)
	for _, table := range status.Tables {
		note("", table.Table, table.Problem)
		for _, target := range table.Sinks {
			if target.PausedSince.IsZero() {
				states[target.Sink] = running
			}
			states[target.Sink] = cmp.Or(states[target.Sink], paused)
			for _, p := range target.Problems {
				note(target.Sink, table.Table, &p)
			}
		}
	}
	describe := func(name, kind, owner string) connectorStatus {
		connector := workerState{cmp.Or(states[owner], running), s.address}
		task := taskState{workerState: connector, Trace: strings.Join(problems[owner], "\n")}
		if len(problems[owner]) > 0 {
			task.State = failed
		}
		return connectorStatus{Name: name, Connector: connector, Tasks: []taskState{task}, Type: kind}
	}
	cfg := s.Control().Config
	var all []connectorStatus
	if !cfg.Sourceless() {
		all = append(all, describe(cfg.Name, "source", ""))
	}
	for _, name := range cfg.SinkNames() {
		all = append(all, describe(connectorName(cfg, name), "sink", name))
	}
	return all, nil
}

type expandedConnector struct {
	Status connectorStatus `json:"status"`
}

// connectors answers with a list of names or, under expand=status, with an object of statuses.
func (s *site) connectors(r *http.Request) (any, error) {
	all, err := s.connectorStatuses(r)
	if err != nil {
		return nil, err
	}
	names := []string{}
	expanded := map[string]expandedConnector{}
	for _, connector := range all {
		names = append(names, connector.Name)
		expanded[connector.Name] = expandedConnector{connector}
	}
	if slices.Contains(r.URL.Query()["expand"], "status") {
		return expanded, nil
	}
	return names, nil
}

func (s *site) connector(r *http.Request) (connectorStatus, error) {
	all, err := s.connectorStatuses(r)
	if err != nil {
		return connectorStatus{}, err
	}
	for _, connector := range all {
		if connector.Name == r.PathValue("name") {
			return connector, nil
		}
	}
	return connectorStatus{}, notFoundError("No status found for connector " + r.PathValue("name"))
}
