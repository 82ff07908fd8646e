package dbconn

import (
	"crypto/tls"
	"errors"
	"io"
	"strings"
	"syscall"
	"testing"

	"github.com/go-sql-driver/mysql"

	"github.com/binwake/binwake/internal/dblogin"
)

func TestOnlyAFailureOfTLSSuggestsLessOfIt(t *testing.T) {
	secure := dblogin.Login{Host: "db", TLS: &tls.Config{}}
	for _, c := range []struct {
		login dblogin.Login
		err   error
		want  bool
	}{
		{secure, mysql.ErrNoTLS, true},
		{secure, errors.New("remote error: tls: protocol version not supported"), true},
		{secure, io.ErrUnexpectedEOF, true},
		{secure, mysql.ErrInvalidConn, false},
		{secure, syscall.ECONNREFUSED, false},
		{secure, &mysql.MySQLError{Number: ErrAccessDenied}, false},
		{dblogin.Login{Host: "localhost"}, io.EOF, false},
	} {
		got := Server{Role: "source"}.Explain(c.login, c.err).Error()
		if strings.Contains(got, "tls: false") != c.want {
			t.Errorf("%v is explained as %q", c.err, got)
		}
	}
}
