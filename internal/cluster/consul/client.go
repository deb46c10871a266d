// Package consul reads the health checks that Nomad has registered in Consul. It
// never writes. It makes two kinds of request, which do not merit Consul's API module.
package consul

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
	"github.com/nomaddeploy/nomad-deploy/internal/input/textfile"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

const (
	requestLimit = 5 * time.Second
	maxReply     = 64 << 20
)

// Client talks to one Consul agent. It shares nothing with the client for Nomad. It is safe for concurrent use.
type Client struct {
	agent    agent
	token    string
	observer result.Observer
	// unusable says what is wrong with the settings, if anything is.
	unusable error

	mu sync.Mutex
	// failure is the last one, and stands for every answer until retryAt.
	failure error
	retryAt time.Time
}

// New contacts nothing, and returns nil if there is no address. Wrong settings show only
// when Consul is asked: they may come from an environment that is meant for other tools.
func New(cfg *config.Config, environ map[string]string, observer result.Observer) *Client {
	if cfg.Consul.Address == "" {
		return nil
	}
	c := &Client{token: cfg.Consul.Token, observer: observer}
	c.agent, c.unusable = newAgent(cfg.Consul, environ, cfg.Dir)
	if file := environ["CONSUL_HTTP_TOKEN_FILE"]; c.token == "" && file != "" && c.unusable == nil {
		token, err := textfile.Read(textfile.Resolve(cfg.Dir, file))
		if err != nil {
			c.unusable = fmt.Errorf("the file of CONSUL_HTTP_TOKEN_FILE cannot be read (%w)", err)
		}
		c.token = strings.TrimSpace(string(token))
		observer.Secret(c.token)
	}
	return c
}

// attempt calls ask, unless Consul has failed lately. Only the first failure is logged.
func (c *Client) attempt(ctx context.Context, ask func() error) error {
	if err := c.recentFailure(); err != nil {
		return err
	}
	start, err := time.Now(), c.unusable
	if err == nil {
		err = ask()
	}
	if err == nil || ctx.Err() != nil {
		return err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.failure == nil {
		c.observer.Event(result.Event{Text: fmt.Sprintf("Consul's checks cannot be read for now, as %v.", err)})
	}
	// A silent Consul may take no more than a third of the run's time, and is asked again before a run gives up on it.
	c.failure, c.retryAt = err, time.Now().Add(max(time.Second, 2*time.Since(start)))
	return err
}

func (c *Client) recentFailure() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if time.Now().Before(c.retryAt) {
		return c.failure
	}
	return nil
}

// errNoNamespaces is the answer of Consul's community edition to a request that names a namespace.
var errNoNamespaces = errors.New("this Consul has no namespaces")

func (c *Client) get(ctx context.Context, path string, query url.Values, reply any) error {
	ctx, cancel := context.WithTimeout(ctx, requestLimit)
	defer cancel()
	target := c.agent.url.JoinPath(path)
	target.RawQuery = query.Encode()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return errAddress
	}
	request.Header.Set("User-Agent", "nomad-deploy")
	request.Header.Set("Cache-Control", "no-cache, no-store")
	if c.token != "" {
		request.Header.Set("X-Consul-Token", c.token)
	}
	response, err := c.agent.http.Do(request)
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("%s gave no answer in %s. Check consul-address", c.agent.name, requestLimit)
	}
	if err != nil {
		// The outer error only repeats the URL.
		return fmt.Errorf("%s cannot be reached (%w). Check consul-address, consul-ca-cert and consul-client-cert", c.agent.name, errors.Unwrap(err))
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		return c.refusal(response)
	}
	if err := json.NewDecoder(io.LimitReader(response.Body, maxReply)).Decode(reply); err != nil {
		return fmt.Errorf("%s did not answer with a list of checks (%w). Check consul-address", c.agent.name, err)
	}
	return nil
}

func (c *Client) refusal(response *http.Response) error {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 200))
	words := strings.Join(strings.Fields(string(body)), " ")
	switch status := response.StatusCode; {
	case status == http.StatusBadRequest && strings.Contains(words, `"ns"`):
		return errNoNamespaces
	case status == http.StatusForbidden:
		return fmt.Errorf("%s refused the token (%q). Check consul-token", c.agent.name, words)
	case status/100 == 3:
		return fmt.Errorf("%s answered with a redirect, which the token must not follow. Set consul-address to the final address", c.agent.name)
	}
	return fmt.Errorf("%s answered %d (%q). Check consul-address", c.agent.name, response.StatusCode, words)
}
