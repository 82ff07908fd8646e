package dbconn

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"github.com/binwake/binwake/internal/aws/secrets"
	"github.com/binwake/binwake/internal/dblogin"
	"github.com/binwake/binwake/internal/problem"
)

// The SQLSTATEs that more than one package tells apart.
const (
	ErrWrongPassword   = "28P01"
	ErrUnknownDatabase = "3D000"
	ErrUnknownSchema   = "3F000"
	ErrDeadlock        = "40P01"
	ErrPrivilege       = "42501"
	ErrUnknownColumn   = "42703"
	ErrUnknownObject   = "42704"
	ErrUnknownTable    = "42P01"
	ErrLockTimeout     = "55P03"
)

const (
	// errNoRule is for a role that may not log in, or that pg_hba.conf has no line for.
	errNoRule = "28000"
	errSyntax = "42601"
	// errNoRoom is for a limit on the connections of the server, a database or a role.
	errNoRoom = "53300"
)

// Code is the server's SQLSTATE for an error, or "" if the server did not send it.
func Code(err error) string {
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		return failure.Code
	}
	return ""
}

// Is reports whether the server sent one of the given errors. A code of two characters stands for its class.
func Is(err error, codes ...string) bool {
	code := Code(err)
	return slices.ContainsFunc(codes, func(prefix string) bool { return strings.HasPrefix(code, prefix) })
}

// IsMissing reports whether a statement named a table or schema that does not exist.
func IsMissing(err error) bool { return Is(err, ErrUnknownTable, ErrUnknownSchema) }

// IsDenied reports whether the role lacks a privilege.
func IsDenied(err error) bool { return Is(err, ErrPrivilege) }

// IsRefusedLogin reports whether the server refused a role or its password.
func IsRefusedLogin(err error) bool { return Is(err, ErrWrongPassword, errNoRule) }

// explain turns a failure to connect into the host, the cause and the remedy. The next Login reads its secret again.
func (s Server) explain(login dblogin.Login, err error) error {
	// pgx's error for a server without TLS has no type.
	remedy := dblogin.Remedy(s.Database, login, err, strings.Contains(err.Error(), "server refused TLS"))
	switch {
	case Is(err, ErrWrongPassword):
		remedy = dblogin.CredentialsRemedy(s.Database)
	case Is(err, errNoRule):
		remedy = "check that its role exists with LOGIN, and that pg_hba.conf admits it from here, with or without tls"
	case Is(err, ErrUnknownDatabase):
		remedy = "create the database, or name another in its url"
	case Is(err, errNoRoom):
		remedy = dblogin.NoRoomRemedy
	case IsDenied(err):
		remedy = "grant its role what the server asks for"
	}
	secrets.Expire(s.Database.Secret)
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok {
		err = failure // without pgx's account of the attempt
	}
	return problem.Errorf(remedy, "%s %s: cannot connect: %w", s.Role, login.Address(), err)
}

// namingOnlyNames are the classes of errors whose messages have no values. The server puts those in an error's
// detail, which is no part of its text.
var namingOnlyNames = []string{"08", "0A", "23", "25", "28", "2B", "3D", "3F", "40", "42", "53", "54", "55", "57", "58"}

// quoted matches from the first quote, colon or digit on, in any of the server's languages.
var quoted = regexp.MustCompile(`(?s)\s*[:"'«»„“「0-9].*`)

// Scrub removes from a server's message whatever may be a row's value.
func Scrub(err error) error {
	failure, ok := errors.AsType[*pgconn.PgError](err)
	if !ok || Is(err, namingOnlyNames...) && failure.Code != errSyntax {
		return err
	}
	message := quoted.ReplaceAllString(failure.Message, " …")
	if !Is(err, "22", errSyntax, "XX") {
		message = "a function raised an error" // whose words are its author's
	}
	return scrubbed{err, strings.Replace(err.Error(), failure.Message, message, 1)}
}

// scrubbed is an error with another text.
type scrubbed struct {
	cause error
	text  string
}

func (e scrubbed) Error() string { return e.text }
func (e scrubbed) Unwrap() error { return e.cause }
