package config

import (
	"errors"
	"strings"
)

// TLS says how a connection to a database is protected. It is empty for the default; see Database.TLSFor.
type TLS string

// Values of TLS.
const (
	// TLSVerified encrypts, and checks the server's certificate and name.
	TLSVerified TLS = "true"
	// TLSUnverified encrypts, and takes any certificate.
	TLSUnverified TLS = "unverified"
	TLSOff        TLS = "false"
)

// UnmarshalText implements encoding.TextUnmarshaler. It takes YAML's other words for true and false, as every switch does.
func (t *TLS) UnmarshalText(text []byte) error {
	switch strings.ToLower(string(text)) {
	case "true", "yes", "y", "on":
		*t = TLSVerified
	case "unverified":
		*t = TLSUnverified
	case "false", "no", "n", "off":
		*t = TLSOff
	default:
		return errors.New("must be true, unverified or false")
	}
	return nil
}

// TLSFor returns the protection of a connection to a host, which a secret may name.
func (d Database) TLSFor(host string) TLS {
	switch {
	case d.TLS != "":
		return d.TLS
	case d.Secret == "" && d.CAFile == "" && IsLoopback(host):
		return TLSOff
	}
	return TLSVerified
}
