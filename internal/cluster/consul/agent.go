package consul

import (
	"crypto/tls"
	"errors"
	"net/http"
	"net/url"
	"strconv"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster/endpoint"
	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
)

// agent is where Consul is, and the way there.
type agent struct {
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

func newAgent(settings config.Consul, environ map[string]string, dir string) (agent, error) {
	wantsTLS, _ := strconv.ParseBool(environ["CONSUL_HTTP_SSL"])
	address, err := parseAddress(settings.Address, wantsTLS)
	if err != nil {
		return agent{}, err
	}
	authorities, err := endpoint.ReadAuthorities("consul-ca-cert", settings.CACert, dir)
	if folder := environ["CONSUL_CAPATH"]; settings.CACert == "" && folder != "" {
		authorities, err = endpoint.ReadAuthoritiesIn(folder, dir)
	}
	if err != nil {
		return agent{}, errAuthority
	}
	pair, err := endpoint.ReadClientPair("consul-", settings.ClientCert, settings.ClientKey, dir)
	if err != nil {
		return agent{}, err
	}
	verifies, err := strconv.ParseBool(environ["CONSUL_HTTP_SSL_VERIFY"])
	transport, start := endpoint.NewTransport(address, &tls.Config{
		RootCAs: authorities, Certificates: pair, ServerName: environ["CONSUL_TLS_SERVER_NAME"], InsecureSkipVerify: err == nil && !verifies,
	})
	return agent{
		url: start, name: "Consul at " + address.Scheme + "://" + address.Host + address.Path,
		http: &http.Client{
			Transport: transport,
			// Go would send the token along to any host.
			CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
		},
	}, nil
}

// parseAddress takes what Consul's own tools do: the scheme may be left out, and CONSUL_HTTP_SSL turns TLS on.
func parseAddress(address string, wantsTLS bool) (*url.URL, error) {
	if !strings.Contains(address, "://") {
		address = "http://" + address
	}
	u, isAddress := endpoint.Parse(address)
	if !isAddress {
		return nil, errAddress
	}
	if wantsTLS && u.Scheme == "http" {
		u.Scheme = "https"
	}
	return u, nil
}
