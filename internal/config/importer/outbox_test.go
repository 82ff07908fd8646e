package importer

import (
	"strings"
	"testing"
)

const (
	eventRouter = debezium + "transforms=x\ntransforms.x.type=io.debezium.transforms.outbox.EventRouter\n"
	expands     = "transforms.x.table.expand.json.payload=true\n"
	stringKeys  = "key.converter=" + stringConverter + "\n"
	bareValues  = "value.converter.schemas.enable=false\n"
)

func TestAnOutboxKeepsTheFormOfItsEvents(t *testing.T) {
	for settings, want := range map[string][]string{
		"transforms.x.route.tombstone.on.empty.payload=true": {"outbox: {tombstones: true}"},
		stringKeys + bareValues + expands:                    {"{expand_json: true, key_format: raw}", "schemas: false"},
		stringKeys:                                           {"{key_format: raw}", "debezium:\n  unsigned"},
		bareValues + "key.converter.schemas.enable=true":     {"{payload_format: plain_json}", "debezium:\n  unsigned"},
		stringKeys + "value.converter=" + binaryConverter + "\nvalue.converter.delegate.converter.type=a.JsonConverter\n" +
			"value.converter.delegate.converter.type.schemas.enable=false": {"key_format: raw, payload_format: raw"},
		stringKeys + "table.include.list=d.outbox\n" + onTopics + `p\.d\.outbox`: {"key_format: raw"},
	} {
		result, err := run(eventRouter + settings)
		if err != nil {
			t.Errorf("%s\ngives %v", settings, err)
			continue
		}
		for _, part := range want {
			if !strings.Contains(result.YAML, part) {
				t.Errorf("%s\nshould give %q:\n%s", settings, part, result.YAML)
			}
		}
	}
}

func TestDebeziumServersRawFormatsAreCarriedOver(t *testing.T) {
	result, err := run("debezium.sink.type=kafka\ndebezium.format.key=simplestring\ndebezium.format.value=binary\n" +
		"debezium.source." + strings.ReplaceAll(strings.TrimSpace(eventRouter), "\n", "\ndebezium.source."))
	if err != nil || !strings.Contains(result.YAML, "key_format: raw, payload_format: raw") {
		t.Errorf("got %v, %v", result, err)
	}
}

func TestEventsThatWouldDifferAreRefused(t *testing.T) {
	for settings, key := range map[string]string{
		stringKeys + onTopics + `p\.d\.outbox`:       "key.converter", // it writes other tables' keys too
		stringKeys + "key.converter.encoding=UTF-16": "key.converter.encoding",
		expands: "value.converter.schemas.enable",
		expands + "value.converter=" + stringConverter:    "value.converter",
		"value.converter=io.confluent.avro.AvroConverter": "value.converter",
	} {
		if _, err := run(eventRouter + settings); err == nil || !strings.Contains(err.Error(), "f.properties: "+key+" ") {
			t.Errorf("%s\ngives %v", settings, err)
		}
	}
}
