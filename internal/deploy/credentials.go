package deploy

import (
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/receipt"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/secrets"
	"github.com/nomaddeploy/nomad-deploy/internal/job/credential"
	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

// hideCredentialsOf keeps the credentials of a stored version out of the reports, and returns them. The
// run may have been given none of them, and yet its diff, or the version's tasks, may show them.
// It also has the tracker of provenance read the version's note, which says which of its lines may be shown.
func (r *jobRun) hideCredentialsOf(ctx context.Context, version *api.Job) []string {
	d := r.deployer
	if version == nil {
		return nil
	}
	d.Diff.Provenance.AddTexts(diff.TextsOf(secrets.WithoutTemplate(version)))
	found := diff.Credentials(version)
	// A version may have no source, and then only its own fields tell what is a credential.
	if source, _ := d.Cluster.SourceOf(ctx, r.job.Ref, version); source != nil {
		d.Diff.Provenance.AddNote(jobspec.Value(receipt.In(source)).CommittedLines)
		jobspec.EachStoredValue(source, func(path []string, text string) {
			found = append(found, credential.Of(path, text)...)
		})
	}
	if d.Diff.ShowValues {
		return nil
	}
	found = slices.DeleteFunc(found, func(value string) bool { return credential.IsPublic(value, r.job.Ref.ID) })
	for _, value := range found {
		d.Observer.Hide(value)
	}
	return found
}

// hideSecretsAndCredentialsOf also hides the versions' stored secrets, which a run that does not deploy them was not given.
func (r *jobRun) hideSecretsAndCredentialsOf(ctx context.Context, versions ...*api.Job) (found []string) {
	r.deployer.secretsOf(r.job).HideStored(ctx, versions, r.job.Values)
	for _, version := range versions {
		found = append(found, r.hideCredentialsOf(ctx, version)...)
	}
	return found
}

// diffOptions hides some credentials apart from those that the run was given.
func (r *jobRun) diffOptions(credentials []string) diff.Options {
	opts := r.deployer.Diff
	opts.Secrets = slices.Concat(opts.Secrets, credentials)
	return opts
}
