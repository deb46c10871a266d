package nomadtest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"os"
	"path/filepath"
	"time"
)

// ServerName is in an agent's certificate. Its address is not, as is usual.
const ServerName = "server.global.nomad"

// Certificates is an authority, and one certificate for both ends.
type Certificates struct {
	CA, Cert, Key             string
	CAFile, CertFile, KeyFile string
}

// NewCertificates writes the files into dir.
func NewCertificates(dir string) (*Certificates, error) {
	caKey, caErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	key, keyErr := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err := errors.Join(caErr, keyErr); err != nil {
		return nil, err
	}
	from, until := time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	ca := &x509.Certificate{
		Subject: pkix.Name{CommonName: "test authority"}, NotBefore: from, NotAfter: until,
		IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	}
	leaf := &x509.Certificate{
		Subject: pkix.Name{CommonName: ServerName}, DNSNames: []string{ServerName, "client.global.nomad"}, NotBefore: from, NotAfter: until,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth, x509.ExtKeyUsageClientAuth},
	}
	caDER, caErr := x509.CreateCertificate(rand.Reader, ca, ca, caKey.Public(), caKey)
	leafDER, leafErr := x509.CreateCertificate(rand.Reader, leaf, ca, key.Public(), caKey)
	keyDER, keyErr := x509.MarshalECPrivateKey(key)
	err := errors.Join(caErr, leafErr, keyErr)
	write := func(name, kind string, der []byte) (text, file string) {
		text, file = string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der})), filepath.Join(dir, name)
		err = errors.Join(err, os.WriteFile(file, []byte(text), 0o600))
		return text, file
	}
	c := &Certificates{}
	c.CA, c.CAFile = write("ca.pem", "CERTIFICATE", caDER)
	c.Cert, c.CertFile = write("cert.pem", "CERTIFICATE", leafDER)
	c.Key, c.KeyFile = write("key.pem", "EC PRIVATE KEY", keyDER)
	return c, err
}
