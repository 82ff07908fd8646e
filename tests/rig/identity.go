package rig

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"testing"
	"time"
)

// Identity is a key and its certificate for 127.0.0.1 and some host names, as PEM text and as files.
type Identity struct {
	Cert, Key                   string
	CertFile, KeyFile, BothFile string

	parsed  *x509.Certificate
	private *rsa.PrivateKey
}

// NewIdentity returns an authority if there is no issuer.
func NewIdentity(t testing.TB, name string, issuer *Identity, hosts ...string) *Identity {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	Must(t, err)
	id := &Identity{private: private, parsed: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		DNSNames: hosts, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: issuer == nil, BasicConstraintsValid: true,
	}}
	if issuer == nil {
		issuer = id
	}
	cert, err := x509.CreateCertificate(rand.Reader, id.parsed, issuer.parsed, private.Public(), issuer.private)
	Must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	Must(t, err)
	id.Cert = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}))
	id.Key = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	dir := t.TempDir()
	write := func(name, text string) string {
		Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return filepath.Join(dir, name)
	}
	id.CertFile, id.KeyFile, id.BothFile = write("cert.pem", id.Cert), write("key.pem", id.Key), write("both.pem", id.Key+id.Cert)
	return id
}

// MySQLFlags have a server present the certificate.
func (id *Identity) MySQLFlags() []string {
	return []string{"--ssl-cert=" + id.CertFile, "--ssl-key=" + id.KeyFile}
}
