package web

import (
	"context"
	"encoding/json"
	"errors"
	"mime"
	"net/http"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/control"
)

const (
	maxRequestBytes = 16 << 20
	maxDeadLetters  = 100
)

// failure is in the shape of Kafka Connect's errors.
type failure struct {
	Code    int    `json:"error_code"`
	Message string `json:"message"`
}

type notFoundError string

func (e notFoundError) Error() string { return string(e) }

func send[T any](w http.ResponseWriter, code int, body T) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(code)
	_ = json.NewEncoder(w).Encode(body)
}

func fail(w http.ResponseWriter, code int, message string) { send(w, code, failure{code, message}) }

func failWith(w http.ResponseWriter, err error) {
	switch {
	case errors.As(err, new(notFoundError)):
		fail(w, http.StatusNotFound, err.Error())
	case errors.As(err, new(*config.Error)):
		fail(w, http.StatusBadRequest, err.Error())
	default:
		fail(w, http.StatusServiceUnavailable, err.Error())
	}
}

// query serves a result as JSON.
func query[R any](answer func(*http.Request) (R, error)) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		result, err := answer(r)
		if err != nil {
			failWith(w, err)
			return
		}
		send(w, http.StatusOK, result)
	}
}

// action serves a method of control.Control. It takes only JSON, which no other site's form can send.
func action[A, R any](s *site, act func(*control.Control, context.Context, A) (R, error)) http.HandlerFunc {
	return query(func(r *http.Request) (result R, _ error) {
		if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
			return result, &config.Error{Message: "the request is not JSON; send it with Content-Type: application/json"}
		}
		var argument A
		decoder := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxRequestBytes))
		decoder.DisallowUnknownFields() // a misspelled filter would select everything
		if err := decoder.Decode(&argument); err != nil {
			return result, &config.Error{Message: "the request's JSON: " + err.Error()}
		}
		return act(s.Control(), r.Context(), argument)
	})
}

func (s *site) status(r *http.Request) (*control.Status, error) {
	status, _, err := s.monitor.look(r.Context())
	return status, err
}

// openStatus is the status for an open route, which tells only those who are logged in why there is none.
func (s *site) openStatus(r *http.Request) (*control.Status, error) {
	status, err := s.status(r)
	if err != nil && !s.guard.loggedIn(r) {
		return nil, errors.New("the status cannot be read; " + askStatus)
	}
	return status, err
}

// askStatus stands in for the text of an error or a problem, which may quote a row.
const askStatus = "run binwake status for the reason"

// session gives the page the key to keep, whatever it has logged in with.
func (s *site) session(*http.Request) (string, error) { return string(s.guard.session), nil }

// overview is what the page shows at all times.
type overview struct {
	Name string `json:"name"`
	// Brokers is 0 for the embedded one.
	Brokers int             `json:"brokers"`
	Sinks   []sinkSummary   `json:"sinks"`
	Status  *control.Status `json:"status"`
	History []point         `json:"history"`
}

type sinkSummary struct {
	Name string `json:"name"`
	Type string `json:"type"`
}

func (s *site) overview(r *http.Request) (view overview, err error) {
	cfg := s.Control().Config
	view = overview{Name: cfg.Name, Brokers: len(cfg.Kafka.Brokers), Sinks: []sinkSummary{}}
	for _, name := range cfg.SinkNames() {
		view.Sinks = append(view.Sinks, sinkSummary{name, cfg.Sinks[name].Type})
	}
	view.Status, view.History, err = s.monitor.look(r.Context())
	return view, err
}

func (s *site) deadLetters(r *http.Request) ([]control.DeadLetter, error) {
	return s.Control().DeadLetters(r.Context(), control.DeadLetterFilter{Limit: maxDeadLetters})
}
