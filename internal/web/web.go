// Package web serves a pipeline's health, metrics, status and web page.
//
// No other site can read from it or act through it, and without a token no other machine can
// reach it. The page loads nothing from elsewhere, and shows names and values only as text.
package web

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/control"
)

//go:embed page
var files embed.FS

// Serve answers requests until ctx ends. It fails only if an address that was configured is not free.
func Serve(ctx context.Context, ctl *control.Control, log *slog.Logger) error {
	settings := ctl.Config.HTTP
	if settings.Address == config.HTTPOff {
		return nil
	}
	listener, err := listen(settings.Address)
	if err != nil {
		return fmt.Errorf("http.address: %w; choose another, or set it to off", err)
	}
	ctx, cancel := context.WithCancel(ctx)
	var workers sync.WaitGroup
	defer workers.Wait()
	defer cancel()
	s := &site{control: ctl, monitor: newMonitor(ctl), address: listener.Addr().String()}
	server := &http.Server{
		Handler: s.handler(), ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		BaseContext: func(net.Listener) context.Context { return ctx },
	}
	workers.Go(func() { s.monitor.run(ctx) })
	workers.Go(func() { s.announce(ctx, log) })
	workers.Go(func() { <-ctx.Done(); _ = server.Close() })
	if err := server.Serve(listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func listen(address string) (net.Listener, error) {
	if address != "" {
		return net.Listen("tcp", address)
	}
	if listener, err := net.Listen("tcp", config.DefaultHTTPAddress); err == nil {
		return listener, nil
	}
	return net.Listen("tcp", "127.0.0.1:0")
}

type site struct {
	control *control.Control
	monitor *monitor
	address string
}

// announce logs the page's address once capture has started, so that a start which fails says only why.
func (s *site) announce(ctx context.Context, log *slog.Logger) {
	for began := time.Now(); ctx.Err() == nil; {
		if capture, err := s.control.Capture(ctx); err == nil && capture.State != "stopped" && capture.LastCommit.After(began) {
			log.Info("the web page is ready", "url", "http://"+s.address+"/")
			return
		}
		select {
		case <-time.After(200 * time.Millisecond):
		case <-ctx.Done():
		}
	}
}

func (s *site) handler() http.Handler {
	page, _ := fs.Sub(files, "page")
	private := http.NewServeMux()
	private.Handle("GET /", http.FileServerFS(page))
	private.Handle("GET /metrics", s.metrics())
	private.Handle("GET /status", query(s.status))
	private.Handle("GET /connectors", query(s.connectors))
	private.Handle("GET /connectors/{name}/status", query(s.connector))
	private.Handle("GET /api/overview", query(s.overview))
	private.Handle("GET /api/records", query(s.records))
	private.Handle("GET /api/dead-letters", query(s.deadLetters))
	private.Handle("POST /api/resync", action(s.control.Resync))
	private.Handle("POST /api/verify", action(s.control.Verify))
	private.Handle("POST /api/retry", action(s.control.RetryLetters))

	// Load balancers carry no token, and these two say nothing but yes or no.
	all := http.NewServeMux()
	all.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	all.HandleFunc("GET /readyz", s.ready)
	all.Handle("/", guard(s.control.Config.HTTP.Token, private))
	return all
}

func (s *site) ready(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 5*time.Second)
	defer cancel()
	if capture, err := s.control.Capture(ctx); err != nil || capture.Problem != nil {
		http.Error(w, "not ready", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}
