package command

import (
	"cmp"
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/config"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/suggest"
	"github.com/nomaddeploy/nomad-deploy/internal/textfile"
)

// addByID adds a job that has no file. To deploy it is to change the live job.
func (l *loader) addByID(ctx context.Context) {
	ref := l.defaultRef(l.cfg.JobID + l.cfg.IDSuffix)
	u := &deploy.Unit{Ref: ref, Options: l.cfg.Options, Suffix: l.cfg.IDSuffix, Known: result.Job{ID: ref.ID, Namespace: ref.Namespace}}
	if l.cfg.Command.NeedsDefinition() {
		if l.deployer == nil {
			return
		}
		live, findings := l.deployer.Stored(ctx, ref)
		if l.findings = append(l.findings, findings...); live == nil {
			return
		}
		// Our copy must not undo what someone else changes in the meantime.
		u.Spec, u.Known.Type, u.CheckIndex = jobspec.Stored(live), *live.Type, live.JobModifyIndex
	}
	l.units = append(l.units, u)
}

// defaultRef is for what names no namespace or region of its own.
func (l *loader) defaultRef(id string) cluster.Ref {
	conn := l.cfg.Connection
	return cluster.Ref{ID: id, Namespace: cmp.Or(conn.Namespace, conn.DefaultNamespace, api.DefaultNamespace), Region: conn.RunRegion()}
}

func (l *loader) ids() (ids []string) {
	for _, u := range l.units {
		ids = append(ids, u.Ref.ID)
	}
	return ids
}

// narrow keeps only the job that job-id names.
func (l *loader) narrow() {
	if l.cfg.JobID == "" {
		return
	}
	ids := l.ids()
	for _, u := range l.units {
		u.Needs = nil
	}
	l.units = slices.DeleteFunc(l.units, func(u *deploy.Unit) bool { return u.Ref.ID != l.cfg.JobID+l.cfg.IDSuffix })
	if len(l.units) == 0 {
		l.refuse(result.CodeInput, result.Place{}, "job-id is %q, but the run has only %s.%s", l.cfg.JobID, result.Some(ids), suggest.Hint(l.cfg.JobID, ids))
	}
}

// checkTargets gives each job its check-index, and refuses what suits only one job.
func (l *loader) checkTargets() {
	single := map[string]bool{
		string(l.cfg.Command): l.cfg.Command == config.Render || l.cfg.Command == config.Dispatch,
		"to-version":          l.cfg.ToVersion != nil,
	}
	for name, applies := range single {
		if applies && len(l.units) > 1 {
			l.refuse(result.CodeInput, result.Place{}, "%s is for one job, but the run has %s. Name one, or pick it with job-id.", name, result.Some(l.ids()))
		}
	}
	for _, check := range l.cfg.CheckIndexes {
		switch i := slices.Index(l.ids(), check.Job); {
		case check.Job == "" && len(l.units) == 1:
			l.units[0].CheckIndex = &check.Index
		case check.Job == "":
			l.refuse(result.CodeInput, result.Place{}, "check-index is one number, but the run has %d jobs. Give job=index for each, as the check-index output of plan does.", len(l.units))
		case i >= 0:
			l.units[i].CheckIndex = &check.Index
		case l.cfg.JobID == "":
			l.refuse(result.CodeInput, result.Place{}, "check-index names the job %q, which the run does not have.%s", check.Job, suggest.Hint(check.Job, l.ids()))
		}
	}
}

// parameters reads what a dispatch hands over.
func (l *loader) parameters(ctx context.Context) deploy.Parameters {
	params := deploy.Parameters{Meta: map[string]string{}}
	for _, pair := range l.cfg.Meta {
		params.Meta[pair.Name] = pair.Value
	}
	var err error
	switch name := l.cfg.Payload; name {
	case "":
	case "-":
		params.Payload, err = l.readStdin(ctx)
	default:
		params.Payload, err = textfile.Read(resolve(l.cfg.Dir, name))
	}
	// The input is not quoted: it may be the payload itself, given by mistake.
	if err != nil {
		l.refuse(result.CodeInput, result.Place{}, "the payload cannot be read: %v. Give the path of a file, or - for standard input.", err)
	}
	return params
}
