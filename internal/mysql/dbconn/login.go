package dbconn

import (
	"context"
	"net"

	"github.com/binwake/binwake/internal/dblogin"
)

var engine = dblogin.Engine{Port: 3306, Address: "mysql://host:3306"}

// Login returns the address and credentials for the next connection.
func (s Server) Login(ctx context.Context) (dblogin.Login, error) {
	// A configuration may have no source, and so a server with no URL.
	if err := checkServer(s.Database.Server); err != nil {
		return dblogin.Login{}, err
	}
	return engine.Login(ctx, s.Database)
}

// Dial opens the connection on which a client then logs in.
func (s Server) Dial(ctx context.Context, login dblogin.Login) (net.Conn, error) {
	return dblogin.Dial(ctx, s.Dialer, s.Database, login)
}
