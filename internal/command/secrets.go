package command

import (
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"github.com/nomaddeploy/nomad-deploy/internal/config"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/values"
)

// attachValues gives each job its config and secrets.
func (l *loader) attachValues() {
	for _, u := range l.units {
		entry := l.release.entries[u]
		for _, name := range slices.Sorted(maps.Keys(entry.Config)) {
			u.Values = append(u.Values, values.Value{Name: name, Text: entry.Config[name]})
		}
		for _, secret := range entry.Secrets {
			text, ok := l.secret(secret.Text, secret.Place)
			u.Values = append(u.Values, values.Value{Name: secret.Text, Text: text, Secret: true, Unknown: !ok})
		}
		if len(u.Values) == 0 {
			continue
		}
		if path, ok := values.Path(u.Ref.ID); !ok {
			l.refuse(result.CodeManifest, entry.Place, "config and secrets would be stored at %s, but a path of Nomad's has only letters, digits and -_~/, and at most 128. Rename the job.", path)
		}
		for _, v := range u.Values {
			if !utf8.ValidString(v.Text) || strings.ContainsRune(v.Text, 0) {
				l.refuse(result.CodeSecret, entry.Place, "the value of %s is not text. Encode it, as with base64.", v.Name)
			}
		}
		values.Attach(u.Spec.Job, u.Values)
		u.Spec.Submission = nil
	}
}

// secret refuses a deploy without the secret. A pull request often has none, and
// can still be checked and planned.
func (l *loader) secret(name string, at result.Place) (string, bool) {
	text, ok := l.cfg.Secret(name)
	f := result.Errorf(result.CodeSecret, "the secret %s is missing or empty. Set DEPLOY_SECRET_%[1]s in the step's env.", name).At(at)
	switch {
	case ok:
		l.Observer.Secret(text)
	case l.cfg.Command == config.Deploy:
		l.findings = append(l.findings, f)
	case l.cfg.Command != config.Render:
		f.Level, f.Message = result.Warning, f.Message+" A deploy would be refused; a plan takes it for unchanged."
		l.findings = append(l.findings, f)
	}
	return text, ok
}
