package nomadtest

import (
	"context"
	"fmt"
	"io"
	"net/http"
)

// Traefik is a running traefik process, which routes by the tags in a Consul's catalog.
type Traefik struct{ *server }

// StartTraefik runs the traefik on PATH, on loopback. The caller must Stop it.
func StartTraefik(ctx context.Context, consul *Consul) (*Traefik, error) {
	s, err := newServer("traefik")
	if err != nil {
		return nil, err
	}
	t := &Traefik{s}
	err = s.start(ctx, []string{
		"--global.checkNewVersion=false", "--global.sendAnonymousUsage=false",
		fmt.Sprintf("--entryPoints.web.address=127.0.0.1:%d", s.ports.First),
		fmt.Sprintf("--providers.consulCatalog.endpoint.address=127.0.0.1:%d", consul.ports.First),
		"--providers.consulCatalog.exposedByDefault=false", "--providers.consulCatalog.refreshInterval=200ms",
		"--providers.providersThrottleDuration=100ms",
	}, func() error {
		_, _, err := t.Get(ctx, "none.test")
		return err
	})
	if err != nil {
		return nil, err
	}
	return t, nil
}

// Get asks Traefik for the root of a virtual host.
func (t *Traefik) Get(ctx context.Context, host string) (status int, body string, err error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, t.Address, nil)
	if err != nil {
		return 0, "", err
	}
	request.Host = host
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	data, err := io.ReadAll(response.Body)
	return response.StatusCode, string(data), err
}
