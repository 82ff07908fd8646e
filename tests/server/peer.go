package server

import "context"

// PeerAddress is where another server reaches this one, which between containers is not loopback.
func (m *MySQL) PeerAddress(ctx context.Context) string {
	if container, ok := m.Host.(dockerHost); ok {
		if ip, err := container.ContainerIP(ctx); err == nil {
			return ip + ":3306"
		}
	}
	return m.Address
}
