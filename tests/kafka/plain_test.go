//go:build kafka

package kafka

import (
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
	"go.yaml.in/yaml/v3"

	"github.com/binwake/binwake/internal/aws/controlfn"
	"github.com/binwake/binwake/internal/aws/function"
	"github.com/binwake/binwake/internal/connectors"
	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/internal/problem"
	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/stores"
)

// producer is another program, which writes {"n":1} under each key to a topic of one partition.
type producer struct {
	*kadm.Client
	t     *testing.T
	topic string
}

func newProducer(t *testing.T) *producer {
	p := &producer{t: t, topic: rig.Unique("events.")}
	p.Client = kadm.NewClient(p.client())
	return p
}

func (p *producer) client(options ...kgo.Opt) *kgo.Client {
	client, err := kgo.NewClient(append(options, kgo.SeedBrokers(rig.Kafka(p.t).Address))...)
	rig.Must(p.t, err)
	p.t.Cleanup(client.Close)
	return client
}

func (p *producer) create(configs map[string]*string) {
	_, err := p.CreateTopic(p.t.Context(), 1, 1, configs, p.topic)
	rig.Must(p.t, err)
}

func (p *producer) sendWith(client *kgo.Client, keys ...string) (sent []event.Record) {
	for _, key := range keys {
		record, err := client.ProduceSync(p.t.Context(), &kgo.Record{Topic: p.topic, Key: []byte(key), Value: []byte(`{"n":1}`)}).First()
		rig.Must(p.t, err)
		sent = append(sent, event.FromKafka(record))
	}
	return sent
}

func (p *producer) send(keys ...string) { p.sendWith(p.client(), keys...) }

func (p *producer) transact(end kgo.TransactionEndTry, keys ...string) []event.Record {
	client := p.client(kgo.TransactionalID(rig.Unique("producer")))
	rig.Must(p.t, client.BeginTransaction())
	sent := p.sendWith(client, keys...)
	rig.Must(p.t, client.EndTransaction(p.t.Context(), end))
	return sent
}

// expire does what retention does to all that the topic holds.
func (p *producer) expire() {
	ends, err := p.ListEndOffsets(p.t.Context(), p.topic)
	rig.Must(p.t, err)
	deleted, err := p.DeleteRecords(p.t.Context(), ends.Offsets())
	rig.Must(p.t, err)
	rig.Must(p.t, deleted.Error())
}

// plainPipeline has no source, and applies a topic to a new table.
func plainPipeline(t *testing.T, topic string) *rig.Pipeline {
	name := rig.Unique("p")
	p := rig.FromText(t, fmt.Sprintf(`name: %s
http: {address: 'off'}
stall_limit: 5s
kafka: {brokers: [%s]}
sinks:
  copy: {type: mysql, url: '%s', topics: [%s], records: {key_columns: [id]}, targets: {'*': %[1]s.t}}`,
		name, rig.Kafka(t).Address, rig.Target(t).URL("root"), topic))
	p.Name = name
	p.To = rig.Use(t, rig.Target(t), name).Create("CREATE TABLE t (id VARCHAR(9) PRIMARY KEY, n INT)")
	return p
}

const ids = "SELECT id FROM t ORDER BY id"

func TestAPlainTopicIsFollowedAndItsLossesAreShown(t *testing.T) {
	t.Parallel()
	from := newProducer(t)
	p := plainPipeline(t, from.topic).Start()
	rig.Contains(t, p.Run("status"), "capture: none", control.NoTopic)
	rig.Contains(t, p.Run("doctor"), from.topic+" does not exist")

	from.create(map[string]*string{"retention.ms": new("-1")})
	from.send("a")
	from.transact(kgo.TryAbort, "aborted")
	from.transact(kgo.TryCommit, "b")
	p.AwaitRows(ids, "a; b")
	if result := p.Try("topics", "apply"); result.Code != 2 {
		t.Errorf("topics apply must leave another program's topic alone: %+v", result)
	}

	// The end of the last transaction expires with the rest, and was no record.
	from.expire()
	from.send("c")
	p.AwaitRows(ids, "a; b; c")

	// The first loss is at the topic's end, and a record follows the second.
	p.Kill()
	from.send("lost")
	from.expire()
	p.Follow(p.AwaitKind(problem.RecordsLost, "expired").Cure, rig.ByHand("send them again", func() {}))
	from.send("d")
	p.Start().AwaitRows(ids, "a; b; c; d")
	p.Stop()
	from.send("lost")
	from.expire()
	from.send("e")
	p.Start().To.Await(ids, "a; b; c; d; e")
	p.Try("replay", "copy")
	p.Follow(p.AwaitKind(problem.RecordsLost, "expired").Cure, rig.ByHand("send them again", func() {}))
	p.AwaitHealthy()
	p.Stop()
}

func TestCompactionOfAPlainTopicIsNoLossAndARestoredTargetIs(t *testing.T) {
	t.Parallel()
	from := newProducer(t)
	from.create(map[string]*string{"cleanup.policy": new("compact"), "segment.ms": new("200"), "min.cleanable.dirty.ratio": new("0")})
	from.send("a")
	p := plainPipeline(t, from.topic).Start()
	p.AwaitRows(ids, "a")
	p.Stop()
	p.To.Exec("CREATE TABLE saved SELECT * FROM _binwake.partitions WHERE id = (SELECT id FROM _binwake.routes WHERE target = CONCAT(DATABASE(), '.t'))")

	writer := from.client()
	rig.Eventually(t, func() string {
		from.sendWith(writer, "b") // only a write closes a segment
		reader := from.client(kgo.ConsumePartitions(map[string]map[int32]kgo.Offset{from.topic: {0: kgo.NewOffset().At(1)}}))
		defer reader.Close()
		if reader.PollRecords(t.Context(), 1).Records()[0].Offset == 1 {
			return "the topic is not compacted yet"
		}
		return ""
	})
	p.AwaitKind(problem.Stalled)
	p.Start().AwaitRows(ids, "a; b")

	p.Stop()
	p.To.Exec("DELETE FROM t WHERE id = 'b'; REPLACE INTO _binwake.partitions SELECT * FROM saved")
	p.Start().Follow(p.AwaitKind(problem.RecordsLost, "restored").Cure)
	p.AwaitRows(ids, "a; b")
	p.Stop()
}

func TestAStacksFunctionsApplyAPlainTopic(t *testing.T) {
	from, name := newProducer(t), rig.Unique("p")
	from.create(nil)
	p := rig.FromText(t, fmt.Sprintf("name: %s\ndeploy: {cluster: self_managed}\nkafka: {brokers: [%s], dead_letter_topic: dlq.%[1]s}\n"+
		"sinks: {cache: {type: redis, url: 'redis://%[3]s', topics: ['%[4]s*']}}",
		name, rig.Kafka(t).Address, stores.Redis.Address(t), from.topic))
	var template struct {
		Resources map[string]struct {
			Properties struct {
				Environment struct {
					Variables map[string]string `yaml:"Variables"`
				} `yaml:"Environment"`
			} `yaml:"Properties"`
		} `yaml:"Resources"`
	}
	rig.Must(t, yaml.Unmarshal([]byte(p.Run("template", "--table", from.topic)), &template))
	parameters := strings.NewReplacer("${KafkaBrokers}", rig.Kafka(t).Address, "${LargeRecordsBucket}", "unused")
	enter := func(idPrefix string) {
		for id, resource := range template.Resources {
			for variable, value := range resource.Properties.Environment.Variables {
				if strings.HasPrefix(id, idPrefix) {
					t.Setenv(variable, parameters.Replace(value))
				}
			}
		}
	}
	for variable, value := range map[string]string{"AWS_ENDPOINT_URL": "http://127.0.0.1:1", "AWS_ACCESS_KEY_ID": "test", "AWS_SECRET_ACCESS_KEY": "test"} {
		t.Setenv(variable, value)
	}
	p.Start().Stop() // as the stack's creation does, this makes binwake's own topics
	records := append(from.transact(kgo.TryAbort, "aborted"), from.transact(kgo.TryCommit, "kept", "")...)
	_, err := from.CreateTopic(t.Context(), 1, 1, nil, "dlq."+name)
	if err == nil {
		t.Error("the dead-letter topic had not been created")
	}

	enter("Cache")
	quiet := slog.New(slog.DiscardHandler)
	sink := &function.Function{Kinds: connectors.Sinks(), Log: quiet, Metrics: io.Discard}
	defer sink.Close()
	_, err = sink.Invoke(t.Context(), (&event.Event{Source: event.SelfManaged, Records: records}).Append(nil))
	rig.Must(t, err)
	if keys := stores.RedisClient(t).Keys(t.Context(), from.topic+":*").Val(); len(keys) != 1 || keys[0] != from.topic+":kept" {
		t.Errorf("Redis has %q", keys)
	}

	enter("Control")
	stack := &controlfn.Function{Kinds: connectors.All(), Log: quiet}
	rig.Eventually(t, func() string {
		status, err := control.StatusCall.On(t.Context(), stack, control.None{})
		rig.Must(t, err)
		got := status.Tables[0].Sinks[0]
		if got.LagRecords == nil || *got.LagRecords != 0 || got.DeadLetters != 1 || len(got.Problems) != 1 {
			return fmt.Sprintf("the stack's status is %+v", status)
		}
		return ""
	})
}
