package dbconn

import (
	"errors"
	"net/url"
	"strings"

	"github.com/binwake/binwake/internal/config"
)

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
	address, ok := strings.CutPrefix(string(server.URL), "mysql://")
	if !ok || strings.Contains(address, "@") || CheckURL(config.Secret("mysql://user@"+address)) != nil {
		return errors.New("is more or less than an address; beside secret, write it as mysql://host:3306, or leave it out")
	}
	return nil
}

// CheckURL checks mysql://user:password@host:port. Its error is worded to follow the setting's name,
// and never repeats the URL.
func CheckURL(text config.Secret) error {
	const form = "write it as mysql://user:password@host:3306"
	u, err := url.Parse(string(text))
	switch {
	case text == "":
		return errors.New("is missing; " + form)
	case !strings.HasPrefix(string(text), "mysql://"):
		return errors.New("does not start with mysql://; " + form)
	case err != nil || strings.Contains(u.Path+u.RawQuery+u.Fragment, "@"):
		return errors.New("is not a URL; " + form + ", and percent-encode the password or pass it as ${VARIABLE}")
	case u.Hostname() == "" || u.User.Username() == "":
		return errors.New("lacks the user or the host; " + form)
	case strings.Trim(u.Path, "/")+u.RawQuery+u.Fragment != "":
		return errors.New("goes on after the port; remove that part, as databases and options have their own settings")
	}
	if _, err := engine.ParsePort(u.Port()); err != nil {
		return errors.New("has a port above 65535; " + form)
	}
	return nil
}
