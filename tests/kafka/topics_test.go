//go:build kafka

package kafka

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/binwake/binwake/internal/control"
	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
	"github.com/binwake/binwake/tests/workload"
)

func TestTopicsAreReshapedUnderWrites(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Kafka: rig.Kafka(t), KafkaYAML: "compression: zstd"})
	writers := workload.Start(t, p.From, workload.Options{Rows: 1000, Pause: 15 * time.Millisecond})
	p.Start()
	writers.AwaitMore(t, 200)
	p.To.Await("SELECT COUNT(*) > 0 FROM events", "1")

	p.KafkaYAML += "\nretention: 2d\nretention_bytes: 50g\nsegment_bytes: 64m\nmax_message_bytes: 2m\nmin_insync_replicas: 1"
	p.YAML = `tables: {"{db}.users": {topic: {partitions: 4, retention: 1d}}}`
	p.Configure()
	rig.Contains(t, p.Run("doctor"), "has partitions 1, where 4 is configured", "there is one broker")
	rig.Contains(t, p.Run("topics", "apply"), "users: changed partitions from 1 to 4", "tags: changed retention.ms from 604800000 to 172800000")
	if again := p.Run("topics", "apply"); strings.Count(again, "nothing to change") != 4 {
		t.Errorf("the second time:\n%s", again)
	}
	var topics []control.Topic
	p.Eventually(func() string {
		rig.Must(t, json.Unmarshal([]byte(p.Run("topics", "describe", "{db}.users", "--json")), &topics))
		if topics[0].Groups[0].Offsets[3] < 10 {
			return "the sink has not read the new partitions"
		}
		return ""
	})
	const want = "map[cleanup.policy:delete compression.type:zstd max.message.bytes:2097152 min.insync.replicas:1 retention.bytes:53687091200 retention.ms:86400000 segment.bytes:67108864]"
	if got := fmt.Sprint(topics[0].Configs); got != want {
		t.Errorf("the topic has %s", got)
	}
	writers.Stop()
	p.AwaitEqual()
}

func TestACompactedTopicIsFollowedByItsGroup(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Kafka: rig.Kafka(t), Partitions: 2, KafkaYAML: "cleanup_policy: compact"})
	p.From.Exec("CREATE TABLE t (id INT PRIMARY KEY, v INT); INSERT INTO t VALUES (1, 1), (2, 2)")
	p.Start().AwaitEqual()
	p.To.Exec("RENAME TABLE t TO away")
	p.From.Exec("INSERT INTO t VALUES (3, 3)")
	p.Eventually(func() string {
		if status := p.Status(); !reflect.DeepEqual(status.Tables[0].Sinks[0].LagRecords, new(int64(1))) {
			return fmt.Sprintf("status shows no lag: %+v", status)
		}
		return ""
	})
	p.To.Exec("RENAME TABLE away TO t; UPDATE t SET v = 0 WHERE id = 1")
	p.AwaitHealthy()
	rig.Contains(t, p.Run("verify", "--repair"), "changed  id=1 in v", "repaired 1 of 1")
	p.To.Expect("SELECT v FROM t ORDER BY id", "1; 2; 3")
}

func TestTheCaptureServiceSaysWhenItIsReady(t *testing.T) {
	t.Parallel()
	port, err := server.FreePort()
	rig.Must(t, err)
	p := rig.New(t, rig.Options{Kafka: rig.Kafka(t), YAML: fmt.Sprintf("http: {address: %q}", server.Loopback(port))})
	rig.Must(t, p.Program("capture").Start(t.Context()))
	for _, path := range []string{"/healthz", "/readyz", "/metrics", "/connectors/" + p.Name + "/status"} {
		rig.Eventually(t, func() string {
			response, err := http.Get("http://" + server.Loopback(port) + path)
			if err != nil {
				return err.Error()
			}
			defer response.Body.Close()
			return strings.TrimPrefix(response.Status, "200 OK")
		})
	}
	for _, path := range []string{"/status", "/api/records", "/api/session"} {
		response, err := http.Get("http://" + server.Loopback(port) + path)
		rig.Must(t, err)
		body, err := io.ReadAll(response.Body)
		rig.Must(t, errors.Join(err, response.Body.Close()))
		rig.Contains(t, response.Status+string(body), "401", "set http.token")
	}
}

func TestRunOnKafkaHasASecretToo(t *testing.T) {
	t.Parallel()
	p := rig.New(t, rig.Options{Kafka: rig.Kafka(t)})
	page := p.Start().PageURL()
	for password, want := range map[string]string{"": "401", p.DataFile("secret"): "200"} {
		request, err := http.NewRequestWithContext(t.Context(), http.MethodGet, page+"/status", nil)
		rig.Must(t, err)
		request.SetBasicAuth("", password)
		response, err := http.DefaultClient.Do(request)
		rig.Must(t, err)
		rig.Must(t, response.Body.Close())
		rig.Contains(t, response.Status, want)
	}

	p.Stop()
	p.YAML = "data_dir: binwake.yaml/data" // not even root can create that
	p.Configure()
	p.Start().AwaitLog("there is no secret")
}
