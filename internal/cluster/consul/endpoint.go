package consul

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
	"github.com/nomaddeploy/nomad-deploy/internal/input/textfile"
)

// endpoint is where Consul is, and the way there.
type endpoint struct {
	url *url.URL
	// name is for messages. It has no credentials.
	name string
	http *http.Client
}

// These errors quote no value, which might hold a password or a key.
var (
	errAddress   = errors.New("consul-address is not an address. Write it as in https://consul.example.com:8501")
	errAuthority = errors.New("consul-ca-cert is neither a PEM certificate nor a file that holds one")
)

func newEndpoint(settings config.Consul, environ map[string]string, dir string) (endpoint, error) {
	wantsTLS, _ := strconv.ParseBool(environ["CONSUL_HTTP_SSL"])
	address, err := parseAddress(settings.Address, wantsTLS)
	if err != nil {
		return endpoint{}, err
	}
	authorities, err := readAuthorities(settings.CACert, dir)
	if err != nil {
		return endpoint{}, err
	}
	transport := &http.Transport{
		Proxy:           http.ProxyFromEnvironment,
		TLSClientConfig: &tls.Config{RootCAs: authorities, MinVersion: tls.VersionTLS12},
	}
	e := endpoint{
		url: address, name: "Consul at " + address.Scheme + "://" + address.Host + address.Path,
		http: &http.Client{
			Transport: transport,
			// Go would send the token along to any host.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}
	if address.Scheme == "unix" {
		e.url, transport.Proxy = &url.URL{Scheme: "http", Host: "localhost", Path: "/"}, nil
		transport.DialContext = func(ctx context.Context, _, _ string) (net.Conn, error) {
			return new(net.Dialer).DialContext(ctx, "unix", address.Path)
		}
	}
	return e, nil
}

// parseAddress takes what Consul's own tools do: the scheme may be left out, and CONSUL_HTTP_SSL turns TLS on.
func parseAddress(address string, wantsTLS bool) (*url.URL, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, err := url.Parse(address)
	switch {
	case err == nil && u.Scheme == "unix" && u.Path != "":
		return u, nil
	case err != nil, u.Scheme != "http" && u.Scheme != "https", u.Host == "":
		return nil, errAddress
	case wantsTLS:
		u.Scheme = "https"
	}
	// People paste the address from the browser, or from a curl command.
	path, _, _ := strings.Cut(u.Path+"/", "/ui/")
	path = strings.TrimSuffix(strings.TrimRight(path, "/"), "/v1")
	return &url.URL{Scheme: u.Scheme, User: u.User, Host: u.Host, Path: path}, nil
}

// readAuthorities takes a path or PEM text. With neither it returns nil, which means the system's authorities.
func readAuthorities(value, dir string) (*x509.CertPool, error) {
	if value == "" {
		return nil, nil
	}
	pem, err := textfile.ReadPEM("consul-ca-cert", value, dir)
	pool := x509.NewCertPool()
	if err != nil || !pool.AppendCertsFromPEM(pem) {
		return nil, errAuthority
	}
	return pool, nil
}
