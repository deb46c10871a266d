package nomadtest

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
)

// ConsulConstraint belongs in every group or task that has a Consul service.
// Without it Nomad asks for Consul 1.8, which is newer than the one of our tests.
const ConsulConstraint = `
constraint {
  attribute = "${attr.consul.version}"
  operator  = "semver"
  value     = ">= 1.7.0"
}
`

// Consul is a running consul process. Give it to an agent in Options.
type Consul struct{ *server }

// ConsulOptions shapes a Consul.
type ConsulOptions struct {
	// ACL denies what no token allows, and sets Consul.Token.
	ACL bool
}

const consulConfig = `
node_name            = "consul-1"
bind_addr            = "127.0.0.1"
client_addr          = "127.0.0.1"
log_level            = "WARN"
disable_update_check = true
connect { enabled = false }
ports {
  http     = %d
  server   = %d
  serf_lan = %d
  serf_wan = -1
  dns      = -1
  grpc     = -1
}
`

const consulACLConfig = `
acl {
  enabled        = true
  default_policy = "deny"
  tokens {
    master = %[1]q
    agent  = %[1]q
  }
}
`

// StartConsul runs the consul on PATH, on loopback. The caller must Stop it, after the agents that use it.
func StartConsul(ctx context.Context, opts ConsulOptions) (*Consul, error) {
	s, err := newServer("consul")
	if err != nil {
		return nil, err
	}
	config := fmt.Sprintf(consulConfig, s.ports.First, s.ports.First+1, s.ports.First+2)
	if opts.ACL {
		s.Token = rand.Text()
		config += fmt.Sprintf(consulACLConfig, s.Token)
	}
	err = s.start(ctx, []string{"agent", "-dev", "-hcl", config}, func() error {
		var nodes []struct{}
		err := s.Call(ctx, http.MethodGet, "/v1/catalog/nodes", "", &nodes)
		if err == nil && len(nodes) == 0 {
			return errors.New("its catalog has no node")
		}
		return err
	})
	if err != nil {
		return nil, err
	}
	return &Consul{s}, nil
}

func (c *Consul) nomadConfig() string {
	return fmt.Sprintf("consul {\naddress = %q\ntoken = %q\n}\n", fmt.Sprintf("127.0.0.1:%d", c.ports.First), c.Token)
}
