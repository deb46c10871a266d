package diff

import (
	"slices"
	"testing"
)

func TestTemplateLinesThatAreHidden(t *testing.T) {
	h := hider{secrets: []string{"known-value"}}
	for line, want := range map[string]bool{
		`listen = 8080`:                               false,
		`password = "{{ .Data.password }}"`:           false,
		`DB_PASSWORD={{ .password }}`:                 false,
		`{{ with secret "kv/data/db" }}`:              false,
		`url = "postgres://app:{{ .password }}@db/x"`: false,
		`token_ttl: 30s`:                              false,
		`DB_PASSWORD=hunter22`:                        true,
		`  stripe_key: sk_live_1`:                     true,
		`"apiKey": "abcd",`:                           true,
		`password hunter22`:                           true,
		`requirepass hunter22`:                        true,
		`url = "postgres://app:hunter22@db/x"`:        true,
		`anything known-value`:                        true,
	} {
		if got := h.hidesTemplateLine(line); got != want {
			t.Errorf("hiding %q is %t, want %t", line, got, want)
		}
	}
	got := h.withoutCredentials([]string{"- seed old-value", "+ seed known-value", "  port 1"})
	if want := []string{"- (hidden)", "+ (hidden)", "  port 1"}; !slices.Equal(got, want) {
		t.Errorf("a rotated value gives %q, want %q", got, want)
	}
}
