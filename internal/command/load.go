package command

import (
	"cmp"
	"context"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/config"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/override"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// loader turns inputs into units, and collects what is wrong on the way.
type loader struct {
	*run
	units    []*deploy.Unit
	volumes  []*deploy.Volume
	findings result.Findings
	// release is nil without a manifest.
	release *release
}

func (l *loader) refuse(code result.Code, at result.Place, format string, args ...any) {
	l.findings = append(l.findings, result.Errorf(code, format, args...).At(at))
}

// load runs each step only if those before it refused nothing, since what
// follows an error is mostly its echo.
func (l *loader) load(ctx context.Context) {
	switch {
	case l.release != nil:
		l.addManifest(ctx)
	case len(l.cfg.Jobs) > 0:
		l.addFiles(ctx)
	default:
		l.addByID(ctx)
	}
	steps := []func(){l.narrow, l.checkTargets}
	if l.cfg.Command.NeedsDefinition() {
		steps = append(steps, func() { l.setImages(l.cfg.Images, l.units, result.Place{}) })
		if l.release != nil {
			// The task that sets a volume's owner gets no secrets.
			steps = append(steps, l.attachValues, l.addVolumes, l.checkNeeds)
		}
	}
	if l.cfg.Command.RunsScripts() {
		steps = append(steps, func() { l.addScripts(ctx) })
	}
	for _, step := range steps {
		if !l.findings.Refused() {
			step()
		}
	}
	for _, u := range l.units {
		for _, need := range u.Needs {
			u.Known.Needs = append(u.Known.Needs, need.Ref.ID)
		}
	}
}

func (l *loader) addFiles(ctx context.Context) {
	before := len(l.findings)
	vars := l.variables(l.cfg.Dir, l.cfg.VarFiles, l.cfg.Vars)
	if l.findings[before:].Refused() {
		return
	}
	for _, job := range l.cfg.Jobs {
		for _, spec := range l.parse(ctx, l.cfg.Dir, job, vars.Options, l.cfg.Options) {
			l.add(spec, l.cfg.Options)
		}
	}
	if !l.findings.Refused() {
		l.checkDeclared(vars, l.units)
	}
}

// add settles where a job goes. Left alone, a request's namespace would
// override the file's without a word.
func (l *loader) add(spec *jobspec.Spec, opts config.Options) *deploy.Unit {
	conn, job := l.cfg.Connection, spec.Job
	if l.cfg.IDSuffix != "" {
		override.Suffix(job, l.cfg.IDSuffix)
		spec.Submission = nil
	}
	settle := func(what string, field **string, at jobspec.Path, demanded, fallback string) string {
		inFile := ""
		if *field != nil {
			inFile = **field
		}
		if inFile != "" && demanded != "" && inFile != demanded {
			l.refuse(result.CodeInput, spec.Place(at), "the job's %s is %q, but the run is for %q. Remove one of the two.", what, inFile, demanded)
		}
		settled := cmp.Or(inFile, demanded, fallback)
		// render shows what the Nomad CLI shows, which leaves NOMAD_* out.
		if settled != "" && (demanded != "" || l.cfg.Command != config.Render) {
			*field = &settled
		}
		return settled
	}
	ref := cluster.Ref{
		ID:        *job.ID,
		Namespace: settle("namespace", &job.Namespace, "Namespace", conn.Namespace, cmp.Or(conn.DefaultNamespace, api.DefaultNamespace)),
		Region:    settle("region", &job.Region, "Region", conn.Region, conn.DefaultRegion),
	}
	for _, other := range l.units {
		if other.Ref == ref {
			l.refuse(result.CodeJobFile, spec.Place(""), "job %q is also defined in %s. Rename one, or deploy only one.", ref.ID, other.Known.Place)
		}
	}
	u := &deploy.Unit{Ref: ref, Spec: spec, Options: opts, Suffix: l.cfg.IDSuffix, Known: result.Job{
		ID: ref.ID, Namespace: ref.Namespace, Type: *cmp.Or(job.Type, new(api.JobTypeService)), Place: spec.Place(""),
	}}
	l.units = append(l.units, u)
	return u
}
