//go:build bench

package bench

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strconv"
	"syscall"
	"time"

	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/local/poller"
	"github.com/binwake/binwake/internal/sink/budget"
	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
)

// deployed is binwake as it runs on AWS: capture by itself, and the function's own program, which gets one event
// at a time. The poller stands in for the event source mapping.
type deployed struct {
	*binwake
	function *server.Process
	runtime  *runtimeAPI
	poller   *poller.Poller
}

func (m *match) deployed() pipeline {
	c := &deployed{binwake: m.binwakeAt(rig.Build(m.b, "scripts/binwake"), mode{})}
	c.runtime = &runtimeAPI{events: make(chan []byte), replies: make(chan error, 1)}
	api := httptest.NewServer(c.runtime.routes())
	m.b.Cleanup(api.Close)
	c.function = &server.Process{Dir: m.b.TempDir(), Argv: []string{rig.Build(m.b, "functions/"+m.engine.name())}, Env: []string{
		"AWS_LAMBDA_RUNTIME_API=" + api.Listener.Addr().String(), budget.Variable + "=512",
		"BINWAKE_CONFIG=" + c.settings() + c.addSink(mode{}), "BINWAKE_SINK=copy", "BINWAKE_TABLE=" + m.engine.schema(m) + ".t0",
	}}
	m.b.Cleanup(c.function.Remove)
	return c
}

func (c *deployed) start() {
	rig.Must(c.b, c.function.Start(c.b.Context()))
	cfg := &config.Config{Name: c.name}
	cfg.Kafka.Brokers = []string{c.kafka.Address}
	var err error
	c.poller, err = poller.Start(kafka.New(cfg), slog.Default())
	rig.Must(c.b, err)
	rig.Must(c.b, c.poller.Add(c.b.Context(), poller.Mapping{
		Topic: checkpoint.Topic{Name: c.topic(), Partitions: 1}, Group: c.name, Handler: c.runtime,
		BatchSize: config.MaxBatchSize, Log: slog.Default(),
	}))
	c.binwake.start()
}

func (c *deployed) stop() float64 {
	c.poller.Stop()
	rig.Must(c.b, c.function.End(c.b.Context(), syscall.SIGKILL))
	return c.binwake.stop()
}

// runtimeAPI is as much of Lambda's as one function needs. AWS's emulator would spend this machine's time on copies.
type runtimeAPI struct {
	events  chan []byte
	replies chan error
}

// Invoke implements lambda.Handler.
func (l *runtimeAPI) Invoke(ctx context.Context, payload []byte) ([]byte, error) {
	select {
	case l.events <- payload:
		return nil, <-l.replies
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (l *runtimeAPI) routes() http.Handler {
	const invocation = "/2018-06-01/runtime/invocation/"
	routes := http.NewServeMux()
	routes.HandleFunc("GET "+invocation+"next", func(w http.ResponseWriter, r *http.Request) {
		select {
		case payload := <-l.events:
			w.Header().Set("Lambda-Runtime-Aws-Request-Id", rig.Unique("request"))
			w.Header().Set("Lambda-Runtime-Deadline-Ms", fmt.Sprint(time.Now().Add(time.Minute).UnixMilli()))
			w.Header().Set("Content-Length", strconv.Itoa(len(payload)))
			_, _ = w.Write(payload)
		case <-r.Context().Done():
		}
	})
	routes.HandleFunc("POST "+invocation+"{id}/{outcome}", func(w http.ResponseWriter, r *http.Request) {
		reply, err := io.ReadAll(r.Body)
		if r.PathValue("outcome") == "error" {
			err = errors.New(string(reply))
		}
		w.WriteHeader(http.StatusAccepted)
		l.replies <- err
	})
	return routes
}
