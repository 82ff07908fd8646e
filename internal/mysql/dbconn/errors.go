package dbconn

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/go-sql-driver/mysql"

	"github.com/binwake/binwake/internal/aws/secrets"
	"github.com/binwake/binwake/internal/dblogin"
	"github.com/binwake/binwake/internal/problem"
)

// Server error numbers that more than one package tells apart.
const (
	ErrDatabaseDenied  = 1044
	ErrAccessDenied    = 1045
	ErrUnknownDatabase = 1049
	ErrUnknownColumn   = 1054
	ErrTableDenied     = 1142
	ErrColumnDenied    = 1143
	ErrUnknownTable    = 1146
	ErrLockTimeout     = 1205
	ErrDeadlock        = 1213
	ErrPrivilege       = 1227
)

// errInsecure is a server's answer under require_secure_transport.
const errInsecure = 3159

// noRoom are the errors for a limit on connections: the server's, that of every user, and one user's.
var noRoom = []uint16{1040, 1203, 1226}

// Code is the server's number for an error, or 0 if the server did not send it.
func Code(err error) uint16 {
	if failure, ok := errors.AsType[*mysql.MySQLError](err); ok {
		return failure.Number
	}
	return 0
}

// Is reports whether the server sent one of the given errors.
func Is(err error, codes ...uint16) bool { return slices.Contains(codes, Code(err)) }

// IsMissing reports whether a statement named a table or database that does not exist.
func IsMissing(err error) bool { return Is(err, ErrUnknownTable, ErrUnknownDatabase) }

// IsDenied reports whether the user lacks a privilege.
func IsDenied(err error) bool {
	return Is(err, ErrDatabaseDenied, ErrTableDenied, ErrColumnDenied, ErrPrivilege)
}

// Explain turns a failure to connect into the host, the cause and the remedy. The next
// Login reads its secret again.
func (s Server) Explain(login dblogin.Login, err error) error {
	// go-mysql's error for a server without TLS has no type.
	declinedTLS := errors.Is(err, mysql.ErrNoTLS) || strings.Contains(err.Error(), "does not support TLS")
	remedy := dblogin.Remedy(s.Database, login, err, declinedTLS)
	switch {
	case Is(err, ErrAccessDenied):
		remedy = dblogin.CredentialsRemedy(s.Database)
	case IsLockedOut(err):
		remedy = "unlock its user on the server"
	case Is(err, noRoom...):
		remedy = dblogin.NoRoomRemedy
	case Is(err, errInsecure):
		remedy = "set tls: true, or tls: unverified if its certificate is self-signed"
	}
	secrets.Expire(s.Database.Secret)
	return problem.Errorf(remedy, "%s %s: cannot connect: %w", s.Role, login.Address(), err)
}

var quoted = regexp.MustCompile(`(?s)['"].*['"]`)

// IsLockedOut reports whether MySQL or MariaDB refused a login because its account is locked.
func IsLockedOut(err error) bool { return Is(err, 3118, 4151) }

// quotingOnlyNames are errors whose cure needs the column, key or user that they quote.
var quotingOnlyNames = []uint16{
	ErrAccessDenied, ErrUnknownColumn,
	1364, // a column has no default
	1553, // a foreign key needs an index
	1828, // a foreign key needs a column
	1829, // another table's foreign key needs a column
	3108, // a generated column needs a column
}

// Scrub removes from a server's message what it quotes, which may be a row's values. Messages
// that quote only names are left alone.
func Scrub(err error) error {
	failure, ok := errors.AsType[*mysql.MySQLError](err)
	if !ok || IsMissing(err) || IsDenied(err) || Is(err, quotingOnlyNames...) {
		return err
	}
	message := quoted.ReplaceAllString(failure.Message, "(…)")
	return scrubbed{err, strings.Replace(err.Error(), failure.Message, message, 1)}
}

// scrubbed is an error with another text.
type scrubbed struct {
	cause error
	text  string
}

func (e scrubbed) Error() string { return e.text }
func (e scrubbed) Unwrap() error { return e.cause }
