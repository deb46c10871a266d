// Package endpoint is the way to an agent of Nomad or of Consul: its address, and an HTTP transport that leads there.
package endpoint

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/input/textfile"
)

// Parse reads the address of an agent, which has the scheme http, https or unix.
func Parse(address string) (_ *url.URL, isAddress bool) {
	u, err := url.Parse(address)
	switch {
	case err == nil && u.Scheme == "unix" && u.Path != "":
		return u, true
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Host == "":
		return nil, false
	}
	// People paste the address from the browser, or from a curl command.
	path, _, _ := strings.Cut(u.Path+"/", "/ui/")
	path = strings.TrimSuffix(strings.TrimRight(path, "/"), "/v1")
	return &url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host, Path: path}, true
}

// NewTransport returns a transport to the agent at address, and the URL with which its requests start.
func NewTransport(address *url.URL, tlsConfig *tls.Config) (*http.Transport, *url.URL) {
	tlsConfig = tlsConfig.Clone()
	tlsConfig.MinVersion = tls.VersionTLS12
	if address.Scheme != "unix" {
		return &http.Transport{TLSClientConfig: tlsConfig, Proxy: http.ProxyFromEnvironment}, address
	}
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", address.Path)
	}
	return &http.Transport{DialContext: dial}, &url.URL{Scheme: "http", Host: "localhost"}
}

// ReadAuthorities reads an input that is a path or PEM text. For an empty one it returns nil, which means the system's authorities.
func ReadAuthorities(input, value, dir string) (*x509.CertPool, error) {
	if value == "" {
		return nil, nil
	}
	pem, err := textfile.ReadPEM(input, value, dir)
	if err != nil {
		return nil, err
	}
	pool := x509.NewCertPool()
	if !pool.AppendCertsFromPEM(pem) {
		return nil, errors.New(input + " holds no PEM certificate. Give the whole text, from -----BEGIN CERTIFICATE-----, with its line breaks")
	}
	return pool, nil
}

// ReadClientPair reads the inputs client-cert and client-key, whose names may have a prefix. It returns nil if neither is given.
func ReadClientPair(prefix, cert, key, dir string) ([]tls.Certificate, error) {
	if cert == "" && key == "" {
		return nil, nil
	}
	if cert == "" || key == "" {
		return nil, fmt.Errorf("%sclient-cert and %[1]sclient-key go together. Set both", prefix)
	}
	certPEM, certErr := textfile.ReadPEM(prefix+"client-cert", cert, dir)
	keyPEM, keyErr := textfile.ReadPEM(prefix+"client-key", key, dir)
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(certPEM, keyPEM)
	if err != nil {
		return nil, fmt.Errorf("%sclient-cert and %[1]sclient-key are not a usable pair (%w). Give both as PEM, with their line breaks", prefix, err)
	}
	return []tls.Certificate{pair}, nil
}

// ReadAuthoritiesIn takes the certificates among a folder's files. It returns nil for a folder with no file.
func ReadAuthoritiesIn(folder, dir string) (pool *x509.CertPool, _ error) {
	files, _ := filepath.Glob(filepath.Join(folder, "*"))
	for _, file := range files {
		if info, err := os.Stat(file); err != nil || info.IsDir() {
			continue
		}
		pem, err := textfile.ReadPEM("ca-cert", file, dir)
		if err != nil {
			return nil, err
		}
		pool = cmp.Or(pool, x509.NewCertPool())
		pool.AppendCertsFromPEM(pem)
	}
	return pool, nil
}
