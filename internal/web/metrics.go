package web

import (
	"math"
	"net/http"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/binwake/binwake/internal/control"
)

func (s *site) metrics() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		status, err := s.openStatus(r)
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		registry := prometheus.NewRegistry()
		registry.MustRegister(collectors.NewGoCollector(),
			collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), measure(status))
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}).ServeHTTP(w, r)
	})
}

// measure spells a status as metrics.
func measure(status *control.Status) prometheus.CollectorFunc {
	return func(out chan<- prometheus.Metric) {
		var labels prometheus.Labels
		add := func(kind prometheus.ValueType, name, help string, value float64) {
			description := prometheus.NewDesc("binwake_"+name, help, nil, labels)
			if metric, err := prometheus.NewConstMetric(description, kind, value); err == nil {
				out <- metric
			}
		}
		const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
		add(gauge, "healthy", "0 when something needs a person.", flag(status.Healthy))
		add(gauge, "retention_warnings",
			"Readers that the binlog's or a topic's retention is about to overtake.", float64(len(status.Warnings)))
		add(gauge, "capture_up", "1 while capture follows the binlog.", flag(status.Capture.Problem == nil))
		add(gauge, "capture_lag_seconds", "How far capture is behind the source.", status.Capture.LagSeconds)
		if slot := status.Slot; slot != nil {
			add(gauge, "slot_retained_bytes", "The WAL that the source keeps for the replication slot.", float64(slot.Bytes))
			add(gauge, "slot_limit_bytes", "The size at which the slot is given up; 0 if there is none.", float64(slot.Limit))
		}
		for _, table := range status.Tables {
			labels = prometheus.Labels{"table": table.Table}
			add(counter, "table_resyncs_total",
				"Times that capture fell back on reading the source again.", float64(table.Resyncs))
			add(gauge, "table_pending_reads",
				"Snapshots and resyncs that are under way or waiting.", float64(table.PendingReads))
			if table.Snapshot != nil {
				add(gauge, "snapshot_rows", "Rows that the current snapshot has read.", float64(table.Snapshot.Rows))
				add(gauge, "snapshot_estimated_rows",
					"The source's guess at the table's rows.", float64(table.Snapshot.Estimate))
			}
			for _, sink := range table.Sinks {
				labels = prometheus.Labels{"table": table.Table, "sink": sink.Sink}
				add(gauge, "sink_lag_records", "Records that the sink has yet to apply.", orNaN(sink.LagRecords))
				add(gauge, "sink_lag_seconds", "The age of the oldest of those.", orNaN(sink.LagSeconds))
				add(gauge, "sink_parked_rows", "Rows that wait for a marker or a unique value.", float64(sink.Parked))
				add(gauge, "sink_dead_letters",
					"Records that the sink could not apply, and nobody has dealt with.", float64(sink.DeadLetters))
				add(gauge, "sink_diverged", "1 when the target is known to differ.", flag(sink.State == control.Diverged))
				add(gauge, "sink_failing", "1 when the sink cannot apply the table.", flag(sink.State == control.Failing))
				add(gauge, "sink_paused", "1 while an operator has it paused.", flag(!sink.PausedSince.IsZero()))
				if !sink.ProvenEqual.IsZero() {
					add(gauge, "sink_proven_equal_timestamp_seconds",
						"When the last comparison began that found every row equal.", float64(sink.ProvenEqual.Unix()))
				}
				if sink.LagRecords != nil { // an unknown count would look like a reset
					add(counter, "sink_applied_records_total",
						"Records that the sink has dealt with.", float64(sink.Applied))
				}
			}
		}
	}
}

func flag(set bool) float64 {
	if set {
		return 1
	}
	return 0
}

// orNaN spells an unknown number as Prometheus does.
func orNaN[N int64 | float64](number *N) float64 {
	if number == nil {
		return math.NaN()
	}
	return float64(*number)
}
