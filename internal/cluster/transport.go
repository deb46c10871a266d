package cluster

import (
	"bytes"
	"compress/gzip"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
	"github.com/nomaddeploy/nomad-deploy/internal/input/textfile"
)

// maxConnections stays under Nomad's default limit of 100 for one address.
const maxConnections = 90

// DefaultParallel is how many jobs or nodes are worked on at a time, unless an input says otherwise.
const DefaultParallel = 16

// DefaultReaders is DefaultParallel for work that only reads, and so mostly waits for the network.
const DefaultReaders = 64

func parseAddress(address string) (*url.URL, error) {
	u, err := url.Parse(address)
	switch {
	case err == nil && u.Scheme == "unix" && u.Path != "":
		return u, nil
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Host == "":
		return nil, errors.New("it is not a URL. Write it with its scheme, as in https://nomad.example.com:4646")
	}
	// People paste the address from the browser, or from a curl command.
	u.Path, _, _ = strings.Cut(u.Path+"/", "/ui/")
	u.Path = strings.TrimSuffix(strings.TrimRight(u.Path, "/"), "/v1")
	u.RawPath, u.RawQuery, u.Fragment = "", "", ""
	return u, nil
}

func newHTTPClient(conn config.Connection, address *url.URL, dir string) (*http.Client, error) {
	tlsConfig, err := newTLSConfig(conn, dir)
	if err != nil {
		return nil, err
	}
	base := &http.Transport{
		Proxy: http.ProxyFromEnvironment, TLSClientConfig: tlsConfig,
		MaxConnsPerHost: maxConnections, MaxIdleConnsPerHost: maxConnections,
	}
	t := &transport{base: base, address: *address, conn: conn}
	if address.Scheme == "unix" {
		base.Proxy = nil
		base.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", address.Path)
		}
		t.address = url.URL{Scheme: "http", Host: "localhost"}
	}
	return &http.Client{Transport: t}, nil
}

// transport aims requests at the real address, and adds what a proxy wants.
type transport struct {
	base    http.RoundTripper
	address url.URL
	conn    config.Connection
}

// redirectError stops a redirect: Go would send the token along to any host.
type redirectError struct{ location string }

func (e redirectError) Error() string { return "redirect to " + e.location }

func (t *transport) RoundTrip(req *http.Request) (*http.Response, error) {
	req = req.Clone(req.Context())
	req.URL.RawPath = t.address.EscapedPath() + req.URL.EscapedPath()
	req.URL.Scheme, req.URL.Host, req.URL.Path, req.Host = t.address.Scheme, t.address.Host, t.address.Path+req.URL.Path, t.address.Host
	req.Header.Set("User-Agent", "nomad-deploy")
	req.Header.Set("Cache-Control", "no-cache, no-store")
	if password, _ := t.address.User.Password(); t.conn.HTTPAuth == "" && t.address.User != nil {
		req.SetBasicAuth(t.address.User.Username(), password)
	} else if user, password, _ := strings.Cut(t.conn.HTTPAuth, ":"); t.conn.HTTPAuth != "" {
		req.SetBasicAuth(user, password)
	}
	for _, header := range t.conn.Headers {
		if strings.EqualFold(header.Name, "Host") {
			req.Host = header.Value
		} else {
			req.Header.Add(header.Name, header.Value)
		}
	}
	resp, err := t.base.RoundTrip(req)
	if err != nil {
		return nil, err
	}
	if resp.StatusCode/100 == 3 {
		_ = resp.Body.Close()
		return nil, redirectError{resp.Header.Get("Location")}
	}
	if resp.StatusCode == http.StatusNotFound {
		return screenNotFound(resp)
	}
	noteIndex(req.Context(), resp.Header)
	return resp, nil
}

// foreignNotFound is a 404 that is not Nomad's word on a job, a variable or the like.
type foreignNotFound struct{ body string }

func (e foreignNotFound) Error() string { return "404 " + e.body }

// screenNotFound makes an error of a proxy's 404. For some requests the API module takes any 404 for "there is none".
func screenNotFound(resp *http.Response) (*http.Response, error) {
	body, err := io.ReadAll(io.LimitReader(resp.Body, 64<<10))
	_ = resp.Body.Close()
	if err != nil {
		return nil, err
	}
	resp.Body = io.NopCloser(bytes.NewReader(body))
	text := body
	if resp.Header.Get("Content-Encoding") == "gzip" && len(body) > 0 {
		unzipped, err := gzip.NewReader(bytes.NewReader(body))
		if err != nil {
			return nil, err
		}
		// The start of a long page is enough to tell whose it is.
		text, _ = io.ReadAll(io.LimitReader(unzipped, 64<<10))
	}
	if !isNomadsNotFound(tidy(string(text))) {
		return nil, foreignNotFound{string(text)}
	}
	return resp, nil
}

func newTLSConfig(conn config.Connection, dir string) (*tls.Config, error) {
	cfg := &tls.Config{ServerName: conn.ServerName, InsecureSkipVerify: conn.SkipVerify, MinVersion: tls.VersionTLS12}
	authorities := []string{conn.CACert}
	if conn.CACert == "" && conn.CAPath != "" {
		authorities, _ = filepath.Glob(filepath.Join(conn.CAPath, "*"))
	}
	for _, authority := range authorities {
		if info, err := os.Stat(authority); authority == "" || conn.CACert == "" && (err != nil || info.IsDir()) {
			continue
		}
		pem, err := textfile.ReadPEM("ca-cert", authority, dir)
		if err != nil {
			return nil, err
		}
		if cfg.RootCAs == nil {
			cfg.RootCAs = x509.NewCertPool()
		}
		if !cfg.RootCAs.AppendCertsFromPEM(pem) && conn.CACert != "" {
			return nil, errors.New("ca-cert holds no PEM certificate. Give the whole text, from -----BEGIN CERTIFICATE-----, with its line breaks")
		}
	}
	if conn.ClientCert == "" && conn.ClientKey == "" {
		return cfg, nil
	}
	if conn.ClientCert == "" || conn.ClientKey == "" {
		return nil, errors.New("client-cert and client-key go together. Set both")
	}
	cert, certErr := textfile.ReadPEM("client-cert", conn.ClientCert, dir)
	key, keyErr := textfile.ReadPEM("client-key", conn.ClientKey, dir)
	if err := errors.Join(certErr, keyErr); err != nil {
		return nil, err
	}
	pair, err := tls.X509KeyPair(cert, key)
	if err != nil {
		return nil, fmt.Errorf("client-cert and client-key are not a usable pair (%w). Give both as PEM, with their line breaks", err)
	}
	cfg.Certificates = []tls.Certificate{pair}
	return cfg, nil
}
