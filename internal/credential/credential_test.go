package credential

import "testing"

func TestGuesses(t *testing.T) {
	for _, c := range []struct {
		guess   func(string) bool
		yes, no []string
	}{
		{IsName, []string{"DB_PASSWORD", "db_pass", "apiKey", "Config.auth.password", "VaultToken", "client-secret"}, []string{"tag", "cache_key", "secret_path", "SecretsMB", "bypass", "token_ttl"}},
		{IsFlag, []string{"--db-password", "-token"}, []string{"password", "--token-file", "--password=x"}},
		{In, []string{"--password=x", "run -token x", "Authorization: Bearer x", `{"secret": "x"}`}, []string{"--password-file /x", "secrets/env", "reset the password"}},
	} {
		for _, s := range c.yes {
			if !c.guess(s) {
				t.Errorf("%q was missed", s)
			}
		}
		for _, s := range c.no {
			if c.guess(s) {
				t.Errorf("%q was taken for a credential", s)
			}
		}
	}
}
