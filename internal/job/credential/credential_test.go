package credential

import (
	"fmt"
	"strings"
	"testing"
)

func TestGuesses(t *testing.T) {
	for _, c := range []struct {
		guess   func(string) bool
		yes, no []string
	}{
		{IsName, []string{"DB_PASSWORD", "db_pass", "apiKey", "Config.auth.password", "VaultToken", "client-secret", "secret_key_base", "DB_PASSWORD_2", "apiTokenProd", "jwt_signing_key", "db_pwd", "STRIPE_KEY", "GH_PAT", "creds", "vault_secret_id", "SecretID"}, []string{"public_key", "Key", "max_tokens", "tokenizer", "passenger_count", "Secrets.Provider", "token_url", "tag", "cache_key", "secret_path", "SecretsMB", "bypass", "token_ttl"}},
		{IsFlag, []string{"--db-password", "-token"}, []string{"password", "--token-file", "--password=x"}},
		{In, []string{"--password=x", "run -token x", "Authorization: Bearer x", `{"secret": "x"}`, "pg://u:a/b@host/db", "user:pw@tcp(host)/db", "SECRET_KEY_BASE=x"}, []string{"http://host:4646/ui/jobs/web@default", "web:1@sha256:ab", "--password-file /x", "secrets/env", "reset the password"}},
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

func TestOf(t *testing.T) {
	for _, c := range []struct{ path, text, want string }{
		{"db_password", "hunter2", "[hunter2]"},
		{"db_password", "abc", "[]"},
		{"use_password", "true", "[]"},
		{"db password", "hunter2", "[hunter2]"},
		{"db host", "postgres", "[]"},
		{"secrets stripe", "sk_live", "[sk_live]"},
		{"secrets path", "kv/web", "[]"},
		{"database_url", "postgres://app:ab/cd@db:5432/app", "[ab/cd]"},
		{"dsn", "app:hunter2@tcp(db)/app", "[hunter2]"},
		{"dsn", "host=db password=hunter2 user=app", "[hunter2]"},
	} {
		if got := fmt.Sprint(Of(strings.Fields(c.path), c.text)); got != c.want {
			t.Errorf("%s = %q gives %s, want %s", c.path, c.text, got, c.want)
		}
	}
}
