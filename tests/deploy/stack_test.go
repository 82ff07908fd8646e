//go:build deploy

package deploy

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/binwake/binwake/internal/aws/template"
	"github.com/binwake/binwake/internal/capture/checkpoint"
	"github.com/binwake/binwake/internal/kafka"
	"github.com/binwake/binwake/internal/kafka/event"
	"github.com/binwake/binwake/internal/kafka/largerecord"
	"github.com/binwake/binwake/internal/local/poller"
	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
)

const (
	deployed = `name: prod
source: {url: "mysql://binwake:hush@db", tables: ["shop.*"]}
tables:
  shop.orders: {transforms: [{mask: {columns: [card], hash_key: "${MASK_KEY}"}}]}
sinks:
  dev: {type: mysql, secret: dev, schema_evolution: follow}
`
	ordersTopic = "prod.shop.orders"
	ordersGroup = "binwake:prod:dev:shop.orders"
	sinkRole    = "DevSinkRole"
)

// mapping stands in for an event source mapping, with the poller of `binwake run`.
type mapping struct {
	t        *testing.T
	cluster  *kafka.Cluster
	function *emulated
	topic    kafka.TopicInfo

	mu     sync.Mutex
	poller *poller.Poller
}

func (m *mapping) enable(enabled bool) (err error) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.poller != nil {
		m.poller.Stop()
		m.poller = nil
	}
	log := slog.New(slog.NewTextHandler(m.t.Output(), nil))
	if !enabled {
		return nil
	}
	m.poller, err = poller.Start(m.cluster, log)
	if err != nil {
		return err
	}
	return m.poller.Add(m.t.Context(), poller.Mapping{
		Topic: checkpoint.Topic{Name: ordersTopic, ID: m.topic.ID, Partitions: m.topic.Partitions}, Group: ordersGroup, BatchSize: 100, Log: log, Handler: m.function,
	})
}

func (m *mapping) json() string {
	m.mu.Lock()
	defer m.mu.Unlock()
	return fmt.Sprintf(`{"UUID": "orders", "State": %q, "SelfManagedKafkaEventSourceConfig": {"ConsumerGroupId": %q}}`,
		map[bool]string{true: "Enabled", false: "Disabled"}[m.poller != nil], ordersGroup)
}

// lambdaAPI has the control function, the mapping, and another pipeline's mapping that must be left alone.
func lambdaAPI(t *testing.T, control *emulated, m *mapping) http.Handler {
	api := http.NewServeMux()
	api.HandleFunc("POST /2015-03-31/functions/binwake-control/invocations", func(w http.ResponseWriter, r *http.Request) {
		payload, _ := io.ReadAll(r.Body)
		reply, err := control.Invoke(r.Context(), payload)
		if err != nil {
			t.Error(err)
		}
		_, _ = w.Write(reply)
	})
	api.HandleFunc("GET /2015-03-31/event-source-mappings", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `{"EventSourceMappings": [%s, %s]}`, strings.NewReplacer("orders", "x", "prod", "other").Replace(m.json()), m.json())
	})
	api.HandleFunc("/2015-03-31/event-source-mappings/orders", func(w http.ResponseWriter, r *http.Request) {
		var change struct{ Enabled bool }
		if json.NewDecoder(r.Body).Decode(&change) == nil {
			if err := m.enable(change.Enabled); err != nil {
				t.Error(err)
			}
		}
		fmt.Fprint(w, m.json())
	})
	return api
}

// customResource sends the template's Topics resource to the control function, and returns its answer to CloudFormation.
func customResource(t *testing.T, control *emulated, p parsed, requestType string) string {
	var topics []map[string]string
	node := p.Resources["Topics"].Properties.Topics
	rig.Must(t, node.Decode(&topics))
	answers := make(chan []byte, 1)
	presigned := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		answer, _ := io.ReadAll(r.Body)
		answers <- answer
	}))
	defer presigned.Close()
	list, err := json.Marshal(topics)
	rig.Must(t, err)
	const request = `{"RequestType": %q, "ResponseURL": %q, "ResourceProperties": {"Doctor": "on", "Topics": %s}}`
	_, err = control.Invoke(t.Context(), fmt.Appendf(nil, request, requestType, presigned.URL, list))
	rig.Must(t, err)
	return string(<-answers)
}

// scheduled sends the schedule's event to the control function, and returns the last line of metrics that it logged.
func scheduled(t *testing.T, control *emulated, p parsed) (last string) {
	_, err := control.Invoke(t.Context(), []byte(p.Resources["StatusSchedule"].Properties.Targets[0].Input))
	rig.Must(t, err)
	output, _ := os.ReadFile(control.LogFile())
	for line := range strings.Lines(string(output)) {
		if strings.HasPrefix(line, `{"_aws"`) {
			last = line
		}
	}
	return last
}

func awaitMetric(t *testing.T, control *emulated, p parsed, want string) {
	t.Helper()
	rig.Eventually(t, func() string {
		if line := scheduled(t, control, p); !strings.Contains(line, want) {
			return "the schedule logged " + line
		}
		return ""
	})
}

// launchCapture runs the built program, or else the image that BINWAKE_CAPTURE_IMAGE names, as its task would.
// It also returns what runs a command beside the program.
func launchCapture(t *testing.T, env []string) (_ *server.Process, beside []string) {
	image := os.Getenv("BINWAKE_CAPTURE_IMAGE")
	if image == "" {
		return launch(t, env, rig.Build(t, "capture")), nil
	}
	name := fmt.Sprint("binwake-capture-", os.Getpid())
	argv := []string{"docker", "run", "--rm", "--read-only", "--network", "host", "--name", name, "--env", "AWS_EC2_METADATA_DISABLED=true"}
	for _, variable := range env {
		key, _, _ := strings.Cut(variable, "=")
		argv = append(argv, "--env", key)
	}
	return launch(t, env, append(argv, image)...), []string{"docker", "exec", name}
}

// The programs get the environment that the template gives them. Each reaches AWS and Kafka as its
// own role, held to the template's policies: Kafka's actions become ACLs of a SCRAM user.
func TestStackRunsWithinItsPolicies(t *testing.T) {
	ca := rig.NewIdentity(t, "authority", nil)
	secure := rig.NewIdentity(t, "mysql", ca).MySQLFlags()
	aws, broker := startCloud(t), startSecureKafka(t, ca)
	from := rig.Use(t, rig.Own(t, rig.StartSource, secure...), "shop").Create(
		"CREATE USER binwake IDENTIFIED BY 'hush' REQUIRE SSL; GRANT SELECT, REPLICATION SLAVE, REPLICATION CLIENT ON *.* TO binwake",
		"CREATE TABLE orders (id INT PRIMARY KEY, note LONGTEXT, card VARCHAR(64)); INSERT INTO orders VALUES (1, 'first', '4111'), (2, 'second', NULL)")
	to := rig.Use(t, rig.Own(t, rig.StartTarget, secure...), "shop").Create(
		"CREATE USER binwake IDENTIFIED BY 'hush' REQUIRE SSL; GRANT ALL ON shop.* TO binwake; GRANT ALL ON _binwake.* TO binwake")
	storeLogin := func(name string, db *rig.DB, password string) string {
		host, port, _ := net.SplitHostPort(db.Server.Address)
		return aws.store(name, map[string]string{"host": host, "port": port, "username": "binwake", "password": password, "ca": ca.Cert})
	}
	parameters := map[string]string{
		"KafkaBrokers": broker.SCRAM, "KafkaCASecret": aws.store("ca", map[string]string{"certificate": ca.Cert}), "LargeRecordsBucket": "large",
		"SourceSecret": storeLogin("source", from, "hush"), "DevSinkSecret": storeLogin("dev", to, "hush"),
		"VariablesSecret": aws.store("variables", map[string]string{"MASK_KEY": "hush-hush-hush-hush"}),
	}
	t.Setenv("MASK_KEY", "only for writing the template")
	_, err := aws.s3.CreateBucket(t.Context(), &s3.CreateBucketInput{Bucket: new("large")})
	rig.Must(t, err)

	// The long list is too much for the environment, so each program reads the rest of its part from a secret.
	large := strings.Replace(deployed, "follow}", "follow, tables: [shop.orders, "+strings.Join(manyTables(100), ", ")+"]}", 1)
	text := generate(t, large+"kafka: {partitions: 3, auth: scram-sha-512, secret: kafka, ca_secret: ca}\ndeploy: {cluster: self_managed, functions: per_sink}\n"+
		"http: {address: \""+freeAddress(t)+"\"}", template.Options{}, "shop.orders")
	underIAM := resolve(t, generate(t, deployed+perSink, template.Options{}, "shop.orders"), nil)
	for id, resource := range resolve(t, text, nil).Resources {
		if resource.Type == "AWS::SecretsManager::Secret" {
			var value map[string]string
			rig.Must(t, json.Unmarshal([]byte(resource.Properties.SecretString), &value))
			parameters[id] = aws.store(id, value)
		}
	}
	parameters["AWS::StackName"] = "binwake"
	parameters["RdsAuthoritiesUrl"] = ""
	clusters := map[string]*kafka.Cluster{}
	for _, role := range []string{"CaptureRole", "ControlRole", sinkRole} {
		broker.grant(role, underIAM.policy(role))
		clusters[role] = broker.setPassword(role, "hush", 512)
		own, login := maps.Clone(parameters), "KafkaSecret"
		if role == sinkRole {
			login = "DevSinkKafkaSecret"
		}
		own[login] = aws.store(role, map[string]string{"username": role, "password": "hush"})
		aws.roles[role] = resolve(t, text, own)
	}
	environment := func(name string) []string {
		env := aws.env(name + "Role")
		for name, value := range aws.roles[name+"Role"].environment(name) {
			env = append(env, name+"="+value)
		}
		return env
	}

	control := emulate(t, "functions/control", environment("Control"))
	from.Exec("REVOKE REPLICATION SLAVE ON *.* FROM binwake")
	rig.Contains(t, customResource(t, control, underIAM, "Create"), `"Status":"FAILED"`, "[source]", "REPLICATION SLAVE")
	rig.Contains(t, customResource(t, control, underIAM, "Update"), `"Status":"SUCCESS"`)
	from.Exec("GRANT REPLICATION SLAVE ON *.* TO binwake")
	rig.Contains(t, customResource(t, control, underIAM, "Create"), `"Status":"SUCCESS"`)
	stack := aws.roles["ControlRole"]
	awaitMetric(t, control, stack, `"Stack":"binwake","Healthy":0,"Problems":["capture: `)
	topics, err := clusters[sinkRole].Admin(broker.client).Topics(t.Context(), ordersTopic)
	rig.Must(t, err)
	if topics[ordersTopic].Partitions != 3 {
		t.Fatalf("before the mapping, the topic is %+v", topics)
	}
	orders := &mapping{t: t, cluster: clusters[sinkRole], function: emulate(t, "functions/mysql", environment("DevSink")), topic: topics[ordersTopic]}
	// A new broker takes a moment to get its group coordinator.
	rig.Must(t, server.Await(t.Context(), broker.Host, func(context.Context) error { return orders.enable(true) }))
	t.Cleanup(func() { _ = orders.enable(false) })
	aws.mu.Lock()
	aws.lambda = lambdaAPI(t, control, orders)
	aws.mu.Unlock()
	container := aws.roles["CaptureRole"].Resources["CaptureTask"].Properties.Containers[0]
	capture, beside := launchCapture(t, environment("Capture"))

	binwake := rig.Build(t, "scripts/binwake")
	run := func(code int, argv ...string) string {
		t.Helper()
		command := exec.CommandContext(t.Context(), argv[0], append(argv[1:], "--stack", "binwake")...)
		var stderr strings.Builder
		command.Env, command.Stderr = append(append(os.Environ(), aws.env("Laptop")...), "BINWAKE="+binwake), &stderr
		output, err := command.Output()
		if command.ProcessState.ExitCode() != code {
			t.Fatalf("%s: %v, want exit code %d\n%s%s", argv, err, code, output, &stderr)
		}
		if code != 0 {
			return string(output) + stderr.String()
		}
		return string(output)
	}
	const rows = "SELECT id, LEFT(note, 6), LENGTH(note) FROM orders ORDER BY id"

	t.Log("a snapshot, a change and a large record arrive")
	to.Await(rows, "1 first 5; 2 second 6")
	from.Exec("DELETE FROM orders WHERE id = 2; INSERT INTO orders (id, note) VALUES (3, REPEAT('x', 2000000))")
	to.Await(rows, "1 first 5; 3 xxxxxx 2000000")
	to.Expect("SELECT card <> '4111' FROM orders WHERE id = 1", "1")
	objects, err := aws.s3.ListObjectsV2(t.Context(), &s3.ListObjectsV2Input{Bucket: new("large")})
	rig.Must(t, err)
	if tags := aws.tags("large/" + *objects.Contents[0].Key); tags[largerecord.TopicTag] != ordersTopic {
		t.Errorf("the large record has the tags %v, so every sink may read it", tags)
	}

	t.Log("capture passes its health check, and serves every table's metrics")
	health := container.HealthCheck.Command[len(container.HealthCheck.Command)-1]
	rig.Contains(t, get(t, health), "ok")
	if beside != nil {
		rig.Must(t, server.Run(t.Context(), append(beside, container.HealthCheck.Command[1:]...)...))
	}
	awaitMetric(t, control, stack, `"Healthy":1}`)
	rig.Contains(t, get(t, strings.Replace(health, "healthz", "metrics", 1)), `binwake_sink_lag_records{sink="dev",table="shop.orders"}`)

	t.Log("the resync script mends the target through the control function")
	to.Exec("UPDATE orders SET note = 'wrong' WHERE id = 1; INSERT INTO orders (id, note) VALUES (9, 'extra')")
	rig.Contains(t, run(0, root+"scripts/resync.sh", "shop.orders", "--prune", "--wait"), "every sink has applied it")
	to.Expect(rows, "1 first 5; 3 xxxxxx 2000000")
	rig.Contains(t, run(2, root+"scripts/resync.sh", "shop.missing"), "shop.missing is not a captured table")

	t.Log("rotated passwords are read again")
	for name, db := range map[string]*rig.DB{"source": from, "dev": to} {
		storeLogin(name, db, "hush-2")
		db.Exec("ALTER USER binwake IDENTIFIED BY 'hush-2'")
		for id := range strings.SplitSeq(db.Text("SELECT id FROM information_schema.processlist WHERE user = 'binwake'"), "; ") {
			_, _ = db.Pool().Exec("KILL " + id) // it may have ended by itself
		}
	}
	aws.store(sinkRole, map[string]string{"username": sinkRole, "password": "hush-2"})
	from.Exec("UPDATE orders SET note = 'later' WHERE id = 3")
	to.Await(rows, "1 first 5; 3 later 5")
	rig.Must(t, orders.enable(false))
	orders.cluster = broker.setPassword(sinkRole, "hush-2", 512)
	rig.Must(t, orders.enable(true))
	aws.store("ControlRole", map[string]string{"username": "ControlRole", "password": "hush-2"})
	broker.setPassword("ControlRole", "hush-2", 512)

	t.Log("replay pauses the mapping, and rebuilds an emptied target")
	to.Exec("TRUNCATE orders")
	run(0, binwake, "replay", "dev")
	to.Await(rows, "1 first 5; 3 later 5")
	awaitMetric(t, control, stack, `"Healthy":1`) // capture reports the connection that was ended until its next commit

	t.Log("a pause disables the mapping, and the schedule does so again after a deployment")
	run(0, binwake, "pause", "dev")
	rig.Contains(t, orders.json(), "Disabled")
	rig.Must(t, orders.enable(true))
	scheduled(t, control, stack)
	rig.Contains(t, orders.json(), "Disabled")
	from.Exec("UPDATE orders SET note = 'paused' WHERE id = 3")
	rig.Contains(t, run(0, binwake, "status"), "paused")
	run(0, binwake, "resume", "dev", "shop.orders")
	scheduled(t, control, stack)
	from.Exec("UPDATE orders SET note = 'resume' WHERE id = 3")
	to.Await(rows, "1 first 5; 3 resume 6")

	t.Log("a bad record becomes a dead letter")
	rig.Must(t, broker.client.ProduceSync(t.Context(), &kgo.Record{Topic: ordersTopic, Key: []byte(`{"id":1}`), Value: []byte("not a change")}).FirstErr())
	rig.Eventually(t, func() string {
		if letters := run(0, binwake, "dlq", "list"); !strings.Contains(letters, "shop.orders") {
			return letters
		}
		return ""
	})
	awaitMetric(t, control, stack, `"Healthy":0,"Problems":["shop.orders in dev: `)
	rig.Contains(t, run(0, binwake, "dlq", "retry", "--wait"), "Retried 1 dead letters")

	t.Log("the other commands work through the control function")
	rig.Contains(t, run(0, binwake, "status"), "capture: running", "shop.orders")
	rig.Contains(t, run(0, binwake, "topics"), ordersTopic)
	rig.Contains(t, run(0, binwake, "verify"), "shop.orders")
	if findings := run(0, binwake, "doctor"); strings.Contains(findings, "AUTHORIZATION") {
		t.Errorf("doctor lacks a permission:\n%s", findings)
	}
	tailed, err := event.Parse([]byte(run(0, binwake, "tail", "shop.orders", "--from-beginning", "--event", "--max", "4")))
	rig.Must(t, err)
	if len(tailed.Records) != 4 {
		t.Errorf("tail gave %d records", len(tailed.Records))
	}
	file := t.TempDir() + "/binwake.yaml"
	rig.Must(t, os.WriteFile(file, []byte(deployed), 0o600))
	rig.Contains(t, run(0, binwake, "template", "--config", file, "--table", "shop.refunds"), "DevShopOrdersFunction:", "DevShopRefundsFunction:")
	rig.Must(t, orders.enable(false))
	rig.Contains(t, run(0, binwake, "forget", "dev"), "Removed 1 consumer groups")
	rig.Contains(t, customResource(t, control, underIAM, "Delete"), `"Status":"SUCCESS"`)

	aws.mu.Lock()
	for _, call := range []string{"CaptureRole s3:PutObject", sinkRole + " s3:GetObject", "ControlRole lambda:UpdateEventSourceMapping"} {
		if !aws.seen[call] {
			t.Errorf("%s was never called", call)
		}
	}
	aws.mu.Unlock()
	output, _ := os.ReadFile(capture.LogFile())
	for line := range strings.Lines(string(output)) {
		if !json.Valid([]byte(line)) {
			t.Errorf("capture logged a line that is not JSON: %s", line)
		}
	}
	output, _ = os.ReadFile(orders.function.LogFile())
	rig.Contains(t, string(output), `{"_aws":{"Timestamp":`, `"DeadLetters":1,`)

	t.Run("Kafka takes the right credentials only", broker.testLogins)
}

func get(t *testing.T, url string) string {
	response, err := http.Get(url)
	rig.Must(t, err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	rig.Must(t, err)
	if response.StatusCode != http.StatusOK {
		t.Fatalf("%s gives %s: %s", url, response.Status, body)
	}
	return strings.ReplaceAll(string(body), `": `, `":`)
}
