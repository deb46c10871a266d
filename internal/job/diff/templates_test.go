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
		`proxy_pass http://app;`:                      false,
		`<password>x</password>`:                      true,
		`define('DB_PASSWORD', 'x');`:                 true,
		`<property name="password" value="x"/>`:       true,
		`CREATE USER a IDENTIFIED BY 'x'`:             true,
		`curl -u admin:x http://app`:                  true,
		`mysql -uroot -px`:                            true,
		`encrypt = "abc=="`:                           true,
		`url: https://hooks.example.com/services/T0/B0/a1B2c3D4e5F6g7H8i9J0k1L2`: true,
		`masterauth x`:                         true,
		`bindpw x`:                             true,
		`psk=x`:                                true,
		`admin:$apr1$x$y`:                      true,
		`db:5432:app:app:x`:                    true,
		`DB_PASSWORD=hunter22`:                 true,
		`  stripe_key: sk_live_1`:              true,
		`"apiKey": "abcd",`:                    true,
		`password hunter22`:                    true,
		`requirepass hunter22`:                 true,
		`url = "postgres://app:hunter22@db/x"`: true,
		`anything known-value`:                 true,
	} {
		if got := h.hidesTemplateLine(line); got != want {
			t.Errorf("hiding %q is %t, want %t", line, got, want)
		}
	}
	below := h.withoutCredentials([]string{"  - name: DB_PASSWORD", "-   value: old", "+   value: new", "  - name: PORT", "+   value: 80"})
	if want := []string{"  (hidden)", "- (hidden)", "+ (hidden)", "  - name: PORT", "+   value: 80"}; !slices.Equal(below, want) {
		t.Errorf("a value below its name gives %q, want %q", below, want)
	}
	got := h.withoutCredentials([]string{"- seed old-value", "+ seed known-value", "  port 1"})
	if want := []string{"- (hidden)", "+ (hidden)", "  port 1"}; !slices.Equal(got, want) {
		t.Errorf("a rotated value gives %q, want %q", got, want)
	}
}
