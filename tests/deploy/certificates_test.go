//go:build deploy

package deploy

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

	"github.com/binwake/binwake/tests/rig"
)

// identity is a key and its certificate for 127.0.0.1, as PEM text and as files.
type identity struct {
	cert, key                   string
	certFile, keyFile, bothFile string

	parsed  *x509.Certificate
	private *rsa.PrivateKey
}

// newIdentity returns an authority if there is no issuer.
func newIdentity(t *testing.T, name string, issuer *identity) *identity {
	private, err := rsa.GenerateKey(rand.Reader, 2048)
	rig.Must(t, err)
	id := &identity{private: private, parsed: &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
		IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)}, IsCA: issuer == nil, BasicConstraintsValid: true,
	}}
	if issuer == nil {
		issuer = id
	}
	cert, err := x509.CreateCertificate(rand.Reader, id.parsed, issuer.parsed, private.Public(), issuer.private)
	rig.Must(t, err)
	key, err := x509.MarshalPKCS8PrivateKey(private)
	rig.Must(t, err)
	id.cert = string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: cert}))
	id.key = string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key}))
	dir := t.TempDir()
	write := func(name, text string) string {
		rig.Must(t, os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600))
		return filepath.Join(dir, name)
	}
	id.certFile, id.keyFile, id.bothFile = write("cert.pem", id.cert), write("key.pem", id.key), write("both.pem", id.key+id.cert)
	return id
}
