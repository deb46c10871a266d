package load

import (
	"maps"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/secrets"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// attachValues gives each job the config and secrets of its entry.
func (l *loader) attachValues() {
	for _, j := range l.jobs {
		for _, name := range slices.Sorted(maps.Keys(j.entry.Config)) {
			j.Values = append(j.Values, secrets.Value{Name: name, Text: j.entry.Config[name]})
		}
		for _, item := range j.entry.Secrets {
			j.Values = append(j.Values, l.secret(item.Text, item.Place))
		}
		if len(j.Values) == 0 {
			continue
		}
		l.report(withDefaultPlace(secrets.Check(j.Ref.ID, j.Values), j.entry.Place)...)
		j.Spec = j.Spec.Edit(jobspec.DropSource, func(job *api.Job) { secrets.Attach(job, j.Values) })
	}
}

func (l *loader) secret(name string, at result.Place) secrets.Value {
	value, findings := secrets.Read(l.Config, name, l.sources.Observer)
	l.report(withDefaultPlace(findings, at)...)
	return value
}
