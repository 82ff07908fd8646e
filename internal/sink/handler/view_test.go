package handler

import (
	"strings"
	"testing"

	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/kafka"
)

func TestASinkThatHidesSomethingRefusesASharedTopic(t *testing.T) {
	h := &Handler{
		Cluster: kafka.New(&config.Config{Name: "prod"}),
		Config:  &config.Sink{Name: "dev", Hide: map[string]config.Hidden{}},
	}
	const event = `{"eventSource":"aws:kafka",
		"records":{"prod.shop.users-0":[{"topic":"prod.shop.users","partition":0,"offset":0,"value":"e30="}]}}`
	reply, err := h.Apply(t.Context(), []byte(event))
	if err == nil || !strings.Contains(err.Error(), "is not one of its own") || len(reply.Unapplied) != 1 {
		t.Errorf("got %v, with %d records left", err, len(reply.Unapplied))
	}
}
