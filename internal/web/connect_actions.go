package web

import (
	"net/http"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/control"
)

// steering acts on a connector. It is given the sink's name, which is empty for capture.
type steering func(r *http.Request, sink string) error

// steer serves a route that answers as Kafka Connect does: with a code and no body.
func (s *site) steer(code int, action steering) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if err := s.act(r, action); err != nil {
			failWith(w, err)
			return
		}
		w.WriteHeader(code)
	}
}

func (s *site) act(r *http.Request, action steering) error {
	sink, err := sinkOf(s.Control().Config, r.PathValue("name"))
	if err != nil {
		return err
	}
	if err := s.checkRunsSinks(); err != nil {
		return err
	}
	return action(r, sink)
}

func (s *site) checkRunsSinks() error {
	if s.Restart == nil {
		return &config.Error{Message: "the capture service runs no sink, and ECS restarts it; " +
			"use binwake pause or binwake resume with --stack"}
	}
	return nil
}

// connectorName is a sink's name, unless capture has that name too.
func connectorName(cfg *config.Config, sink string) string {
	if sink == cfg.Name && !cfg.Sourceless() {
		return sink + "-sink"
	}
	return sink
}

// sinkOf returns the sink that a connector stands for, or "" for capture.
func sinkOf(cfg *config.Config, connector string) (string, error) {
	if connector == cfg.Name && !cfg.Sourceless() {
		return "", nil
	}
	for _, sink := range cfg.SinkNames() {
		if connectorName(cfg, sink) == connector {
			return sink, nil
		}
	}
	return "", notFoundError("Unknown connector " + connector)
}

func (s *site) pause(r *http.Request, sink string) error {
	if sink == "" {
		return &config.Error{Message: "capture does not pause, as the source would drop or pile up its log " +
			"meanwhile; pause each sink"}
	}
	defer s.monitor.outdate(everything)
	return s.Control().Pause(r.Context(), control.Pause{Sink: sink, Paused: true})
}

func (s *site) resume(r *http.Request, sink string) error {
	if sink == "" {
		return nil // it was never paused
	}
	defer s.monitor.outdate(everything)
	return s.Control().Pause(r.Context(), control.Pause{Sink: sink})
}

func (s *site) restart(r *http.Request, sink string) error { return s.Restart(r.Context(), sink) }

// restartWithTasks is restart. Asked about the tasks, Connect answers with the status.
func (s *site) restartWithTasks(w http.ResponseWriter, r *http.Request) {
	options := r.URL.Query()
	if options.Get("includeTasks") != "true" && options.Get("onlyFailed") != "true" {
		s.steer(http.StatusNoContent, s.restart)(w, r)
		return
	}
	status, err := s.connector(r)
	if err == nil && (options.Get("onlyFailed") != "true" || status.Tasks[0].State == failed) {
		err = s.act(r, s.restart)
	}
	if err != nil {
		failWith(w, err)
		return
	}
	send(w, http.StatusAccepted, status)
}
