package nomadtest

import (
	"context"
	"crypto/rand"
	"fmt"
	"net/http"
)

// Vault is a running vault process, with version 2 of the KV engine at secret/. Give it to one agent in Options.
// That agent's tasks may then read what is under secret/data/allowed/, and nothing else.
type Vault struct{ *server }

// StartVault runs the vault on PATH, on loopback. The caller must Stop it, after the agent that uses it.
func StartVault(ctx context.Context) (*Vault, error) {
	s, err := newServer("vault")
	if err != nil {
		return nil, err
	}
	s.Token = rand.Text()
	args := []string{
		"server", "-dev", "-dev-no-store-token", "-log-level=warn", "-dev-root-token-id=" + s.Token,
		fmt.Sprintf("-dev-listen-address=127.0.0.1:%d", s.ports.First),
	}
	if err := s.start(ctx, args, func() error { return s.Call(ctx, http.MethodGet, "/v1/secret/config", "", nil) }); err != nil {
		return nil, err
	}
	return &Vault{s}, nil
}

const nomadVaultConfig = `
vault {
  enabled               = true
  address               = %q
  jwt_auth_backend_path = "jwt-nomad"
  default_identity {
    aud = ["vault.io"]
    ttl = "1h"
  }
}
`

func (v *Vault) nomadConfig() string { return fmt.Sprintf(nomadVaultConfig, v.Address) }

// trust lets the tasks of an agent log in.
func (v *Vault) trust(ctx context.Context, agent *Agent) error {
	writes := []struct{ path, body string }{
		{"/v1/sys/auth/jwt-nomad", `{"type": "jwt"}`},
		{"/v1/sys/policies/acl/tasks", `{"policy": "path \"secret/data/allowed/*\" { capabilities = [\"read\"] }"}`},
		{"/v1/auth/jwt-nomad/config", fmt.Sprintf(`{"jwks_url": "%s/.well-known/jwks.json", "default_role": "tasks"}`, agent.Address)},
		{"/v1/auth/jwt-nomad/role/tasks", `{"role_type": "jwt", "bound_audiences": ["vault.io"], "user_claim": "/nomad_job_id",
			"user_claim_json_pointer": true, "token_policies": ["tasks"], "token_period": "30m"}`},
	}
	for _, write := range writes {
		// Nomad makes its keys a moment after it has a leader.
		if err := v.await(ctx, func() error { return v.Call(ctx, http.MethodPost, write.path, write.body, nil) }); err != nil {
			return err
		}
	}
	return nil
}
