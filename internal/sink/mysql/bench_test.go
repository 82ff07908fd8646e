package mysql

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/binwake/binwake/internal/change"
	"github.com/binwake/binwake/internal/cli/heap"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/format/native"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/internal/mysql/catalog"
	"github.com/binwake/binwake/internal/mysql/ddl"
	"github.com/binwake/binwake/internal/sink"
	"github.com/binwake/binwake/internal/sink/handler"
	"github.com/binwake/binwake/internal/sink/sqlsink"
)

const newUsers = "CREATE TABLE new_users (id INT PRIMARY KEY, email VARCHAR(255) NOT NULL UNIQUE, display_name VARCHAR(100), full_name VARCHAR(200), title VARCHAR(100)," +
	" dept VARCHAR(100), status VARCHAR(20), created_at TIMESTAMP NOT NULL, updated_at TIMESTAMP NOT NULL) CHARSET=utf8mb4"

// void is a database that takes any statement and does nothing, so that only the handler's own work is timed.
type void struct {
	driver.Conn
	state  []byte
	answer []driver.Value
}

func (v void) Connect(context.Context) (driver.Conn, error) { return v, nil }
func (void) Driver() driver.Driver                          { return nil }
func (void) Close() error                                   { return nil }
func (v *void) Columns() []string                           { return make([]string, cap(v.answer)) }

func (void) ExecContext(context.Context, string, []driver.NamedValue) (driver.Result, error) {
	return driver.RowsAffected(0), nil
}

func (v void) QueryContext(_ context.Context, query string, _ []driver.NamedValue) (driver.Rows, error) {
	if strings.Contains(query, routesTable) {
		return &void{answer: []driver.Value{v.state, nil, nil, 0, 0, 0, 0, 0}}, nil
	}
	if query[:4] == "SHOW" {
		return &void{answer: []driver.Value{"new_users", newUsers}}, nil
	}
	if strings.Contains(query, "information_schema") {
		return &void{}, nil
	}
	return &void{answer: []driver.Value{true}}, nil
}

func (v *void) Next(into []driver.Value) error {
	if copy(into, v.answer) == 0 {
		return io.EOF
	}
	v.answer = v.answer[:0]
	return nil
}

// BenchmarkHandler times an event's way to finished SQL, beside decoding the same event with encoding/json into maps.
func BenchmarkHandler(b *testing.B) {
	const records, stream = 5000, 1767225600000
	heap.Pad() // as a function does
	server := &catalog.Server{Server: ddl.Server{Version: 80402, DefaultCollations: map[string]string{"utf8mb4": "utf8mb4_bin"}}}
	table, err := ddl.ParseTable(&server.Server, change.Name{Database: "bi_portal", Table: "new_users"}, newUsers)
	if err != nil {
		b.Fatal(err)
	}
	e, encoder, text := event.Event{Source: event.MSK}, native.NewEncoder(table), change.TextValue
	for i := range records {
		id := 500_000 + i
		if i%10 >= 6 {
			id = i * 7919 % 500_000 // an older row, out of order
		}
		row := change.Row{change.NumberValue(fmt.Sprint(id)), text(fmt.Sprint("user", id, "@example.com")), text("user"), text("Example User Name"), text("Engineer"),
			text("Finance"), text("active"), text("2026-01-02 03:04:05"), text("2026-01-02 03:04:05")}
		c := change.Change{Op: change.Insert, After: row, Origin: change.Origin{Time: time.Now(), Fields: []change.Field{{Name: "file", Text: "binlog.000001"}, {Name: "pos", Number: 123456}}}}
		if i%10 == 9 {
			c.Op, c.Before, c.After = change.Delete, row, nil
		} else if i%10 >= 6 {
			c.Op, c.Before = change.Update, row
		}
		e.Records = append(e.Records, event.Record{Topic: "source.bi_portal.new_users", Offset: int64(i), Timestamp: time.Now().UnixMilli(),
			Key: encoder.AppendKey(nil, row), Value: encoder.AppendChange(nil, &c, change.Stamp{Stream: stream, Sequence: int64(i + 1), Version: 1}, time.Now())})
	}
	state, _ := json.Marshal(sqlsink.State{Format: sqlsink.Format, Progress: sink.Progress{
		Stream: stream, Version: 1, Definition: table, TargetState: sink.TargetState{Role: sink.Owner},
	}})
	payload := e.Append(nil)
	pool := sql.OpenDB(void{state: state})
	s := newSink(&config.Sink{}, pools{pool, pool, pool})
	s.dialect.server.Store(server)
	h := &handler.Handler{Config: s.dialect.cfg, Sink: s, Cluster: &kafka.Cluster{}, Table: table.Name, Log: slog.New(slog.DiscardHandler)}

	measure := func(name string, work func() error) (perSecond float64) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := work(); err != nil {
					b.Fatal(err)
				}
			}
			perSecond = float64(records*b.N) / b.Elapsed().Seconds()
			b.ReportMetric(perSecond, "records/s")
		})
		return perSecond
	}
	invoke := func() error {
		reply, err := h.Invoke(b.Context(), payload)
		var counts handler.Reply
		if err == nil && (json.Unmarshal(reply, &counts) != nil || counts.Upserted+counts.Deleted != records) {
			return fmt.Errorf("the reply is %s", reply)
		}
		return err
	}
	ratios := make([]float64, 5)
	for i := range ratios {
		ratios[i] = measure("handler", invoke) / measure("maps", func() error { return decodeIntoMaps(payload) })
	}
	slices.Sort(ratios)
	fmt.Printf("The handler is %.1f times as fast as encoding/json: the median of %.1f.\n", ratios[len(ratios)/2], ratios)
}

func decodeIntoMaps(payload []byte) error {
	var e map[string]any
	if err := json.Unmarshal(payload, &e); err != nil {
		return err
	}
	for _, partition := range e["records"].(map[string]any) {
		for _, record := range partition.([]any) {
			for _, member := range []string{"key", "value"} {
				var decoded map[string]any
				data, _ := base64.StdEncoding.DecodeString(record.(map[string]any)[member].(string))
				if err := json.Unmarshal(data, &decoded); err != nil {
					return err
				}
			}
		}
	}
	return nil
}
