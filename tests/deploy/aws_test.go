//go:build deploy

package deploy

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"regexp"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/s3"
	"github.com/aws/aws-sdk-go-v2/service/secretsmanager"

	"github.com/binwake/binwake/tests/rig"
	"github.com/binwake/binwake/tests/server"
)

func freeAddress(t *testing.T) string {
	port, err := server.FreePort()
	rig.Must(t, err)
	return server.Loopback(port)
}

// launch starts a program for the rest of the test, and fails the test if it shows a password.
func launch(t *testing.T, env []string, argv ...string) *server.Process {
	p := &server.Process{Dir: t.TempDir(), Env: env, Argv: argv}
	rig.Must(t, p.Start(t.Context()))
	t.Cleanup(func() {
		output, _ := os.ReadFile(p.LogFile())
		if bytes.Contains(output, []byte("hush")) || bytes.Contains(output, []byte("DATA RACE")) {
			t.Errorf("%s printed a password or a data race", argv)
		}
		if t.Failed() {
			t.Logf("the end of the output of %s:\n%s", argv, p.Output())
		}
		ctx, cancel := context.WithTimeout(context.WithoutCancel(t.Context()), rig.Patience)
		defer cancel()
		rig.Must(t, p.End(ctx, syscall.SIGTERM)) // the emulator ends its function on SIGTERM
	})
	return p
}

func awaitPort(t *testing.T, p *server.Process, address string) {
	rig.Must(t, server.Await(t.Context(), p, func(context.Context) error {
		conn, err := net.Dial("tcp", address)
		if err != nil {
			return err
		}
		return conn.Close()
	}))
}

// emulated is a built function under AWS's runtime emulator, which takes one event at a time.
type emulated struct {
	*server.Process
	mu  sync.Mutex
	url string
}

func emulate(t *testing.T, program string, env []string) *emulated {
	address := freeAddress(t)
	p := launch(t, env, "aws-lambda-rie", "--runtime-interface-emulator-address", address, "--runtime-api-address", freeAddress(t), rig.Build(t, program))
	awaitPort(t, p, address)
	return &emulated{Process: p, url: "http://" + address + "/2015-03-31/functions/function/invocations"}
}

// Invoke implements lambda.Handler. The emulator answers 200 for a failure too.
func (e *emulated) Invoke(_ context.Context, payload []byte) ([]byte, error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	response, err := http.Post(e.url, "application/json", bytes.NewReader(payload))
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	reply, err := io.ReadAll(response.Body)
	if err == nil && (!json.Valid(reply) || bytes.HasPrefix(reply, []byte(`{"errorMessage"`))) {
		return nil, fmt.Errorf("the function failed: %s", reply)
	}
	return reply, err
}

// cloud stands in for AWS. It passes Secrets Manager and S3 on to moto, answers for Lambda
// itself, and fails the test on a call that the caller's role does not allow. An access key is a role's name.
type cloud struct {
	t       *testing.T
	url     string
	moto    http.Handler
	secrets *secretsmanager.Client
	s3      *s3.Client

	mu     sync.Mutex
	roles  map[string]parsed
	lambda http.Handler
	seen   map[string]bool
}

func startCloud(t *testing.T) *cloud {
	address := freeAddress(t)
	host, port, _ := net.SplitHostPort(address)
	awaitPort(t, launch(t, nil, "moto_server", "--host", host, "--port", port), address)
	settings := aws.Config{Region: "us-east-1", BaseEndpoint: new("http://" + address), Credentials: credentials.NewStaticCredentialsProvider("test", "test", "")}
	c := &cloud{
		t: t, moto: httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: address}), roles: map[string]parsed{}, seen: map[string]bool{},
		secrets: secretsmanager.NewFromConfig(settings), s3: s3.NewFromConfig(settings, func(o *s3.Options) { o.UsePathStyle = true }),
	}
	front := httptest.NewServer(c)
	t.Cleanup(front.Close)
	c.url = front.URL
	return c
}

func (c *cloud) env(role string) []string {
	return []string{
		"AWS_ENDPOINT_URL=" + c.url, "AWS_REGION=us-east-1", "AWS_ACCESS_KEY_ID=" + role, "AWS_SECRET_ACCESS_KEY=test",
		"AWS_CONFIG_FILE=" + os.DevNull, "AWS_SHARED_CREDENTIALS_FILE=" + os.DevNull, "AWS_PROFILE=",
	}
}

// store creates or rotates a secret, and returns its ARN.
func (c *cloud) store(name string, value map[string]string) string {
	text, err := json.Marshal(value)
	rig.Must(c.t, err)
	if put, err := c.secrets.PutSecretValue(c.t.Context(), &secretsmanager.PutSecretValueInput{SecretId: &name, SecretString: new(string(text))}); err == nil {
		return *put.ARN
	}
	created, err := c.secrets.CreateSecret(c.t.Context(), &secretsmanager.CreateSecretInput{Name: &name, SecretString: new(string(text))})
	rig.Must(c.t, err)
	return *created.ARN
}

// tags returns those of the object at bucket/key. A missing one has none.
func (c *cloud) tags(object string) map[string]string {
	bucket, key, _ := strings.Cut(object, "/")
	tags := map[string]string{}
	if found, err := c.s3.GetObjectTagging(c.t.Context(), &s3.GetObjectTaggingInput{Bucket: &bucket, Key: &key}); err == nil {
		for _, tag := range found.TagSet {
			tags[*tag.Key] = *tag.Value
		}
	}
	return tags
}

var signer = regexp.MustCompile(`Credential=(\w+)/\d+/[\w-]+/(\w+)/`)

func (c *cloud) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	signed := signer.FindStringSubmatch(r.Header.Get("Authorization"))
	role, service := signed[1], signed[2]
	action, resource := describe(service, r)
	c.mu.Lock()
	template, lambda := c.roles[role], c.lambda
	c.seen[role+" "+action] = true
	c.mu.Unlock()
	var tags map[string]string
	if action == "s3:GetObject" {
		tags = c.tags(r.URL.Path[1:])
	}
	switch {
	case role == "Laptop" && action != "lambda:InvokeFunction", role != "Laptop" && !template.allowsTagged(role, action, resource, tags):
		c.t.Errorf("%s may not %s on %s", role, action, resource)
		w.WriteHeader(http.StatusForbidden)
	case r.Header.Get("X-Amz-Tagging") != "" && !template.allows(role, "s3:PutObjectTagging", resource):
		c.t.Errorf("%s may not tag %s", role, resource)
		w.WriteHeader(http.StatusForbidden)
	case service == "lambda":
		lambda.ServeHTTP(w, r)
	default:
		c.moto.ServeHTTP(w, r)
	}
}

// describe returns what IAM would check a request against.
func describe(service string, r *http.Request) (action, resource string) {
	_, mapping, onMapping := strings.Cut(r.URL.Path, "/event-source-mappings/")
	switch request := service + " " + r.Method; {
	case service == "secretsmanager":
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		var input struct{ SecretID string }
		_ = json.Unmarshal(body, &input)
		return strings.Replace(r.Header.Get("X-Amz-Target"), ".", ":", 1), input.SecretID
	case request == "s3 GET", request == "s3 PUT":
		return map[string]string{"GET": "s3:GetObject", "PUT": "s3:PutObject"}[r.Method], "arn:aws:s3:::" + r.URL.Path[1:]
	case request == "lambda POST" && strings.HasSuffix(r.URL.Path, "/invocations"):
		return "lambda:InvokeFunction", ""
	case request == "lambda GET" && strings.HasSuffix(r.URL.Path, "/event-source-mappings"):
		return "lambda:ListEventSourceMappings", "*"
	case onMapping:
		return map[string]string{"GET": "lambda:GetEventSourceMapping", "PUT": "lambda:UpdateEventSourceMapping"}[r.Method],
			"arn:aws:lambda:us-east-1:" + account + ":event-source-mapping:" + mapping
	default:
		return request, r.URL.Path
	}
}
