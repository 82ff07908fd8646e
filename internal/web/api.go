package web

import (
	"encoding/json"
	"errors"
	"mime"
	"net/http"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/control"
)

const maxRequestBytes = 64 << 10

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

// decodeBody takes only JSON, which no other site's form can send.
func decodeBody[T any](r *http.Request, into *T) error {
	if kind, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type")); kind != "application/json" {
		return &config.Error{Message: "the request is not JSON; send it with Content-Type: application/json"}
	}
	decoder := json.NewDecoder(http.MaxBytesReader(nil, r.Body, maxRequestBytes))
	decoder.DisallowUnknownFields() // a misspelled filter would select everything
	if err := decoder.Decode(into); err != nil {
		return &config.Error{Message: "the request's JSON: " + err.Error()}
	}
	return nil
}

func (s *site) status(r *http.Request) (*control.Status, error) { return s.monitor.status(r.Context()) }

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

// session gives the page the key to keep, which has the rights of whatever it has logged in with.
func (s *site) session(r *http.Request) (string, error) { return string(s.guard.sessionFor(r)), nil }
