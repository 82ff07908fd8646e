package web

import (
	"crypto/rand"
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"

	"github.com/binwake/binwake/internal/config"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// guard decides who gets in. It sets no cookie, as a browser would send that to every port of the
// host, and so to other users' servers.
type guard struct {
	// token is http.token. If it is set, neither the secret nor a session logs in.
	token  config.Secret
	secret config.Secret
	// session is what a browser keeps in place of the secret. It ends with this process, after which
	// a page that is still open may be talking to whoever has taken the port.
	session config.Secret
	// readToken is http.read_token, and readSession stands for it as session does for the secret.
	readToken   config.Secret
	readSession config.Secret
}

// role is what a request may do. Each has the rights of those before it.
type role int

const (
	stranger role = iota
	reader
	operator
)

func newGuard(settings config.HTTP, secret config.Secret) *guard {
	return &guard{
		token: settings.Token, secret: secret, session: config.Secret(rand.Text()),
		readToken: settings.ReadToken, readSession: config.Secret(rand.Text()),
	}
}

func (g *guard) roleOf(r *http.Request) role {
	given := []byte(tokenOf(r))
	is := func(key config.Secret) bool { return key != "" && subtle.ConstantTimeCompare(given, []byte(key)) == 1 }
	switch {
	case is(g.readToken), g.token == "" && is(g.readSession):
		return reader
	case is(g.token), g.token == "" && (is(g.secret) || is(g.session)):
		return operator
	}
	return stranger
}

func (g *guard) loggedIn(r *http.Request) bool { return g.roleOf(r) >= reader }

func (g *guard) sessionFor(r *http.Request) config.Secret {
	if g.roleOf(r) == operator {
		return g.session
	}
	return g.readSession
}

// screen refuses other sites, and admits only the token's holder or, without a token, this machine.
func (g *guard) screen(next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		switch {
		// Another site can point its own name at 127.0.0.1, and is then of the same origin.
		case g.token == "" && !config.IsLoopback((&url.URL{Host: r.Host}).Hostname()):
			fail(w, http.StatusForbidden, "the request names another host; use 127.0.0.1 or localhost, or set http.token")
		case g.token != "" && !g.loggedIn(r):
			w.Header().Set("WWW-Authenticate", `Basic realm="binwake"`)
			fail(w, http.StatusUnauthorized,
				"this needs http.token; send it as a bearer token, or as the password of any user")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

// requireLogin lets a reader only get things, so a new route that changes something is closed to readers by its method.
func (g *guard) requireLogin(next http.Handler) http.Handler {
	message := "this needs a login; use the secret in data_dir/secret as the page's password, or as a bearer token"
	if g.secret == "" {
		message = "this needs a login, and there is no secret in a data_dir; set http.token"
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch role := g.roleOf(r); {
		case role == stranger:
			// Under Basic, a browser would ask for the secret itself, and keep it.
			w.Header().Set("WWW-Authenticate", `Bearer realm="binwake"`)
			fail(w, http.StatusUnauthorized, message)
		case role == reader && r.Method != http.MethodGet && r.Method != http.MethodHead:
			fail(w, http.StatusForbidden, "http.read_token can change nothing; log in with the secret or http.token")
		default:
			next.ServeHTTP(w, r)
		}
	})
}

func tokenOf(r *http.Request) string {
	if _, password, ok := r.BasicAuth(); ok {
		return password
	}
	if token, ok := strings.CutPrefix(r.Header.Get("Authorization"), "Bearer "); ok {
		return token
	}
	return ""
}
