package poller

import "context"

// Another tool may write several tables to one topic. Each has its own place there, and a client has only one.

// splitShared returns the mappings that are the first of their topics, and the others.
func (p *Poller) splitShared(mappings []Mapping) (own, sharing []Mapping) {
	p.mu.Lock()
	defer p.mu.Unlock()
	taken := map[string]bool{}
	for _, m := range mappings {
		if w := p.workers[m.Topic.Name]; taken[m.Topic.Name] || w != nil && !w.removed {
			sharing = append(sharing, m)
		} else {
			own = append(own, m)
		}
		taken[m.Topic.Name] = true
	}
	return own, sharing
}

func (p *Poller) addToSibling(ctx context.Context, mappings []Mapping) (err error) {
	if len(mappings) == 0 {
		return nil
	}
	if p.sibling == nil {
		p.sibling, err = p.startSibling()
		if err != nil {
			return err
		}
	}
	return p.sibling.Add(ctx, mappings...)
}
