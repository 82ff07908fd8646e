package web

import (
	"crypto/subtle"
	"net/http"
	"net/url"
	"strings"

	"github.com/binwake/binwake/internal/config"
)

const contentPolicy = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'"

// guard admits only the token's holder or, without a token, this machine's own user.
func guard(token config.Secret, next http.Handler) http.Handler {
	next = http.NewCrossOriginProtection().Handler(next)
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Security-Policy", contentPolicy)
		w.Header().Set("Cross-Origin-Resource-Policy", "same-origin")
		w.Header().Set("X-Content-Type-Options", "nosniff")
		w.Header().Set("Cache-Control", "no-store")
		switch {
		// Another site can point its own name at 127.0.0.1, and is then of the same origin.
		case token == "" && !config.IsLoopback((&url.URL{Host: r.Host}).Hostname()):
			fail(w, http.StatusForbidden, "the request names another host; use 127.0.0.1 or localhost, or set http.token")
		case token != "" && subtle.ConstantTimeCompare([]byte(tokenOf(r)), []byte(token)) != 1:
			w.Header().Set("WWW-Authenticate", `Basic realm="binwake"`)
			fail(w, http.StatusUnauthorized, "this needs http.token; send it as a bearer token, or as the password of any user")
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
