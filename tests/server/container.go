package server

import (
	"cmp"
	"context"
	"io"
	"net/netip"
	"os"
	"os/exec"
	"strconv"
	"sync"
	"time"

	"github.com/moby/moby/api/types/container"
	"github.com/moby/moby/api/types/network"
	"github.com/testcontainers/testcontainers-go"
)

// DockerAnswers reports whether there is a Docker engine to run containers on.
var DockerAnswers = sync.OnceValue(func() bool {
	ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
	defer cancel()
	return exec.CommandContext(ctx, "docker", "info").Run() == nil
})

// image is the image that a variable names, or the official one.
func image(variable, official string) string { return cmp.Or(os.Getenv(variable), official) }

// dockerHost is a Host that runs a container.
type dockerHost struct{ testcontainers.Container }

// startContainer publishes one port of a container on a loopback port, which a restart keeps.
func startContainer(ctx context.Context, image string, inner, outer int, options ...testcontainers.ContainerCustomizer) (Host, error) {
	port := network.MustParsePort(strconv.Itoa(inner) + "/tcp")
	started, err := testcontainers.Run(ctx, image, append(options,
		testcontainers.WithExposedPorts(port.String()),
		testcontainers.WithHostConfigModifier(func(host *container.HostConfig) {
			host.PortBindings = network.PortMap{port: {{HostIP: netip.MustParseAddr("127.0.0.1"), HostPort: strconv.Itoa(outer)}}}
		}))...)
	if err != nil {
		_ = testcontainers.TerminateContainer(started)
		return nil, err
	}
	return dockerHost{started}, nil
}

func (d dockerHost) Kill(ctx context.Context) error { return d.Stop(ctx, new(time.Duration(0))) }

func (d dockerHost) Freeze(ctx context.Context) error {
	return Run(ctx, "docker", "pause", d.GetContainerID())
}

func (d dockerHost) Thaw(ctx context.Context) error {
	return Run(ctx, "docker", "unpause", d.GetContainerID())
}

func (d dockerHost) Output() string {
	logs, err := d.Logs(context.Background())
	if err != nil {
		return err.Error()
	}
	defer logs.Close()
	output, _ := io.ReadAll(logs)
	return string(output[max(0, len(output)-6000):])
}

func (d dockerHost) Remove() {
	_ = testcontainers.TerminateContainer(d.Container, testcontainers.StopTimeout(0))
}
