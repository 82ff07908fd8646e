package handler

import "github.com/binwake/binwake/internal/problem"

// checkView keeps a sink that hides something from any topic but those of its view, whatever has mapped it there.
func (h *Handler) checkView(topic string) error {
	if _, isView := h.Cluster.SharedTopic(h.Config.Name, topic); isView || !h.Config.Hides() {
		return nil
	}
	return problem.Errorf("write the template anew and deploy again; for a sample event, run binwake tail with --sink",
		"sink %s has the setting hide, and topic %s is not one of its own", h.Config.Name, topic)
}
