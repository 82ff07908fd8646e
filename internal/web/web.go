// Package web serves a pipeline's health, metrics, status and web page.
//
// A route needs a login unless it is listed as open, and no open route holds a row's value or a
// server's error. No other site can read from it or act through it, and without a token no other
// machine can reach it. The page loads nothing from elsewhere, and shows names and values only as text.
//
// The monitor takes the statuses that all viewers share, and keeps them as a picture. The page's answers are made
// from that, so none waits for a target. What the page changes is a job, which belongs to the server.
package web

import (
	"cmp"
	"context"
	"embed"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"time"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/control"
)

//go:embed page
var files embed.FS

// Login is how a person gets in where http.token is not set. With the zero value, nobody does.
type Login struct {
	// Secret is the data directory's.
	Secret config.Secret
	// Terminal is given a link that logs a browser in.
	Terminal io.Writer
}

// Pipeline is what a site shows and steers.
type Pipeline struct {
	// Control returns the one of the configuration that is in force.
	Control func() *control.Control
	// Restart starts a sink again, or capture for an empty name. It is nil in a program that runs no sink.
	Restart func(ctx context.Context, sink string) error
}

// Listen takes the address. The listener is nil if the server is off.
func Listen(settings config.HTTP) (net.Listener, error) {
	if settings.Address == config.HTTPOff {
		return nil, nil
	}
	listener, err := net.Listen("tcp", cmp.Or(settings.Address, config.DefaultHTTPAddress))
	if err != nil && settings.Address == "" {
		listener, err = net.Listen("tcp", "127.0.0.1:0") // so that several pipelines can share a machine
	}
	if err != nil {
		return nil, fmt.Errorf("http.address: %w; choose another, or set it to off", err)
	}
	return listener, nil
}

// Serve answers requests on what Listen returned, until ctx ends.
func Serve(ctx context.Context, listener net.Listener, pipeline Pipeline, login Login, log *slog.Logger) error {
	if listener == nil {
		return nil
	}
	crew := newCrew(ctx)
	defer crew.stop()
	s := newSite(pipeline, crew, newGuard(pipeline.Control().Config.HTTP, login.Secret), log)
	s.address = listener.Addr().String()
	server := &http.Server{
		Handler: s.handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return crew.ctx },
	}
	crew.start(s.monitor.run)
	crew.start(func(ctx context.Context) { s.announce(ctx, login.Terminal) })
	context.AfterFunc(crew.ctx, func() { _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

type site struct {
	Pipeline
	crew    *crew
	monitor *monitor
	jobs    *jobs
	guard   *guard
	address string
	log     *slog.Logger
}

func newSite(pipeline Pipeline, crew *crew, guard *guard, log *slog.Logger) *site {
	s := &site{Pipeline: pipeline, crew: crew, monitor: newMonitor(pipeline.Control, crew), guard: guard, log: log}
	s.jobs = newJobs(crew, s.carryOut)
	return s
}

// announce logs the page's address once capture has started, so that a start which fails says only why.
// A pipeline without a source has no capture to wait for.
func (s *site) announce(ctx context.Context, terminal io.Writer) {
	for began := time.Now(); ctx.Err() == nil; {
		capture, err := s.Control().CaptureStatus(ctx)
		started := capture.State != "stopped" && capture.LastCommit.After(began)
		if err == nil && (started || capture.State == control.NoCapture) {
			s.log.Info("the web page is ready", "url", "http://"+s.address+"/")
			if terminal != nil && s.guard.token == "" {
				// A browser sends no fragment to any server.
				fmt.Fprintf(terminal,
					"\nLog in to the web page: http://%s/#key=%s\n\n", s.address, string(s.guard.session))
			}
			return
		}
		select {
		case <-time.After(200 * time.Millisecond):
		case <-ctx.Done():
		}
	}
}

func (s *site) handler() http.Handler {
	private := http.NewServeMux()
	private.Handle("GET /status", query(s.status))
	private.Handle("GET /api/session", query(s.session))
	private.Handle("GET /api/overview", query(s.overview))
	private.Handle("GET /api/tables", query(s.tables))
	private.Handle("GET /api/table", query(s.table))
	private.Handle("GET /api/description", query(s.description))
	private.Handle("GET /api/records", query(s.records))
	private.Handle("GET /api/record", query(s.record))
	private.Handle("GET /api/dead-letters", query(s.deadLetters))
	private.Handle("POST /api/jobs", query(s.addJob))
	private.Handle("DELETE /api/jobs/{id}", query(s.cancelJob))
	private.Handle("GET /api/jobs/{id}/differences", query(s.differences))
	private.Handle("PUT /connectors/{name}/pause", s.steer(http.StatusAccepted, s.pause))
	private.Handle("PUT /connectors/{name}/resume", s.steer(http.StatusAccepted, s.resume))
	private.HandleFunc("POST /connectors/{name}/restart", s.restartWithTasks)
	private.Handle("POST /connectors/{name}/tasks/0/restart", s.steer(http.StatusNoContent, s.restart))

	// These are open to this machine's other users, unless there is a token.
	open := http.NewServeMux()
	open.Handle("GET /metrics", s.metrics())
	open.Handle("GET /connectors", query(s.connectors))
	open.Handle("GET /connectors/{name}/status", query(s.connector))
	page, _ := fs.Sub(files, "page")
	open.Handle("GET /{$}", http.FileServerFS(page))
	_ = fs.WalkDir(page, ".", func(path string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() {
			open.Handle("GET /"+path, http.FileServerFS(page))
		}
		return nil
	})
	open.Handle("/", s.guard.requireLogin(private))

	// Load balancers carry no token, and these two say nothing but yes or no.
	all := http.NewServeMux()
	all.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	all.HandleFunc("GET /readyz", s.ready)
	all.Handle("/", s.guard.screen(open))
	return all
}

func (s *site) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 5*time.Second)
	defer cancel()
	if capture, err := s.Control().CaptureStatus(ctx); err != nil || capture.Problem != nil {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
