package dbconn

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"

	"github.com/binwake/binwake/internal/aws/secrets"
	"github.com/binwake/binwake/internal/config"
	"github.com/binwake/binwake/internal/dblogin"
)

var engine = dblogin.Engine{Port: 5432, Address: "postgres://host:5432/database"}

// Complete checks the keys that say how to reach a server, for the source and the sink alike.
func Complete(check *config.Checker, d *config.Database) {
	if err := checkServer(d.Server); err != nil {
		check.Fail("url", err.Error())
	}
	d.CompleteTLS(check)
}

// checkServer requires a URL with a login. If a secret holds the login, the URL may have only an address.
func checkServer(server config.Server) error {
	if server.Secret == "" {
		return CheckURL(server.URL)
	}
	if server.URL == "" {
		return nil
	}
	address, ok := strings.CutPrefix(string(server.URL), "postgres://")
	if !ok || strings.Contains(address, "@") || CheckURL(config.Secret("postgres://user@"+address)) != nil {
		return errors.New("is more or less than an address; beside secret, write it as " + engine.Address +
			", or leave it out")
	}
	return nil
}

// CheckURL checks postgres://user:password@host:port/database. Its error is worded to follow the setting's name,
// and never repeats the URL.
func CheckURL(text config.Secret) error {
	const form = "write it as postgres://user:password@host:5432/database"
	u, err := url.Parse(string(text))
	switch {
	case text == "":
		return errors.New("is missing; " + form)
	case !strings.HasPrefix(string(text), "postgres://"):
		return errors.New("does not start with postgres://; " + form)
	case err != nil || strings.Contains(u.EscapedPath()+u.RawQuery+u.Fragment, "@"):
		return errors.New("is not a URL; " + form + ", and percent-encode the password or pass it as ${VARIABLE}")
	case u.Hostname() == "" || u.User.Username() == "":
		return errors.New("lacks the user or the host; " + form)
	case databaseOf(u) == "":
		return errors.New("lacks the database; " + form)
	case u.RawQuery+u.Fragment != "":
		return errors.New("goes on after the database; remove that part, and use tls and ca_file in place of sslmode")
	}
	if _, err := engine.ParsePort(u.Port()); err != nil {
		return errors.New("has a port above 65535; " + form)
	}
	return nil
}

func databaseOf(u *url.URL) string { return strings.TrimPrefix(u.Path, "/") }

// Login returns the address, the database and the credentials for the next connection.
func (s Server) Login(ctx context.Context) (dblogin.Login, error) {
	if err := checkServer(s.Database.Server); err != nil {
		return dblogin.Login{}, err
	}
	login, err := engine.Login(ctx, s.Database)
	if err != nil {
		return login, err
	}
	if u, err := url.Parse(string(s.Database.URL)); err == nil && s.Database.URL != "" {
		login.Database = databaseOf(u)
	}
	if login.Database == "" {
		secrets.Expire(s.Database.Secret)
		return login, fmt.Errorf("secret %s lacks a dbname; add that key, or set url to %s",
			s.Database.Secret, engine.Address)
	}
	return login, nil
}
