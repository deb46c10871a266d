// Package endpoint is the way to an agent of Nomad or of Consul: its address, and an HTTP transport that leads there.
package endpoint

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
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
