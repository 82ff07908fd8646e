package config_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/connectors"
)

const (
	searchSink = "sinks: {s: {type: opensearch, url: 'http://h', "
	tableSink  = "sinks: {s: {type: mysql, url: 'mysql://u@h', "
	someSource = "source: {url: 'mysql://u@h', tables: [d.*]}\n"
)

func TestWhatCannotWorkWithoutASourceIsRefused(t *testing.T) {
	for text, want := range map[string]string{
		"sinks: {s: {type: s3, url: 's3://b/p', topics: [t]}}":                              "topics is only for sinks of type elasticsearch, mysql",
		"sinks: {s: {type: redis, url: 'redis://h', topics: [t], key: 'u:{a}'}}":            "needs {key}",
		someSource + searchSink + "topics: [t]}}":                                           "source cannot stand beside",
		someSource + searchSink + "records: {key: json}}}":                                  "only for a sink with topics",
		searchSink + "topics: [t]}, other: {type: redis, url: 'redis://h'}}":                "sinks.other has no topics",
		searchSink + "topics: ['a b']}}":                                                    "is no topic",
		searchSink + "topics: [t], tables: [d.t]}}":                                         "tables has no meaning",
		searchSink + "topics: [t], records: {key: value}}}":                                 "key_columns is missing",
		tableSink + "topics: [t], targets: {t: d.t}, records: {key: json}, mode: history}}": "cannot be history",
		tableSink + "topics: [t], targets: {t: d.t}}}":                                      "must name the one column",
		tableSink + "topics: [t, u], targets: {t: d.t}, records: {key: json}}}":             "names no table for u",
		"format: debezium\ntables: {d.t: {exclude_columns: [a]}}\n" + tableSink + "}}":      "only capture can do",
		"kafka: {dead_letter_topic: t}\n" + searchSink + "topics: [t]}}":                    "holds rows",
		"kafka: {dead_letter_topic: p.d.t}\n" + someSource:                                  "holds rows",
		"kafka: {dead_letter_topic: _binwake.q.state}\n" + someSource:                       "is no topic's name",
	} {
		_, err := config.Parse("f", []byte("name: p\n"+text), connectors.All())
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s\ngives %v, want %q", text, err, want)
		}
	}
}

func TestPatternsFindTablesAmongTheTopics(t *testing.T) {
	topics := []string{"__consumer_offsets", "_binwake.p.control", "dlq", "orders", "p.d.t", "p.e.t", "p.transaction", "x.d.t.v1"}
	for text, want := range map[string]string{
		searchSink + "topics: ['*']}}":                                            "[orders p.d.t p.e.t p.transaction x.d.t.v1]",
		searchSink + `topics: [later, '/p\.[de]\.t|ord.*/']}}`:                    "[later orders p.d.t p.e.t]",
		"format: debezium\n" + tableSink + "}}":                                   "[d.t e.t]",
		"format: debezium\n" + tableSink + "tables: [e.*, d.later]}}":             "[d.later e.t]",
		"format: debezium\ntopic: 'x.{database}.{table}.v1'\n" + tableSink + "}}": "[d.t]",
	} {
		cfg, err := config.Parse("f", []byte("name: p\nkafka: {dead_letter_topic: dlq}\n"+text), connectors.All())
		if err != nil {
			t.Fatal(err)
		}
		if got := fmt.Sprint(cfg.TablesIn(topics)); got != want || cfg.CheckTablesCanBeFound() != nil {
			t.Errorf("%s\nfinds %s, want %s", text, got, want)
		}
	}
}
