package deploy

import (
	"context"
	"slices"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/deploy/record"
	"github.com/nomaddeploy/nomad-deploy/internal/deploy/rollback"
	"github.com/nomaddeploy/nomad-deploy/internal/job/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/proc/parallel"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// drift is how a live job differs from what the record has. The zero drift is none.
type drift struct {
	// what completes "the job was".
	what string
	// kept is set for a job that was edited.
	kept *api.Job
}

func (d drift) exists() bool { return d.what != "" }

// driftOf reads the kept spec only if the job has had another version since. live may be nil.
// The Name may be nil too, since a run with no name has no recorded spec to read.
func (n *Name) driftOf(ctx context.Context, recorded record.Job, live *api.Job) (drift, error) {
	switch {
	case recorded.InDoubt, !recorded.HasSpec(), jobspec.ModifyIndexOf(live) == recorded.ModifyIndex:
		return drift{}, nil
	case live == nil && recorded.RunsToAnEnd:
		// Nomad forgets a batch job some time after it has finished.
		return drift{}, nil
	case live == nil:
		return drift{what: "purged"}, nil
	case *live.Stop:
		return drift{what: "stopped"}, nil
	}
	kept, err := n.Store.Spec(ctx, recorded.Spec)
	if err == nil && kept == nil {
		// With its spec deleted, an edit cannot be told from tuning.
		return drift{what: "changed"}, nil
	}
	if err != nil || !diff.HasDrifted(kept, live, !recorded.OwnsResources) {
		return drift{}, err
	}
	return drift{what: "edited", kept: kept}, nil
}

// asIfStarted returns a stopped job as it would be if it were started again. It returns any other as it is, and live may be nil.
func (d *Deployer) asIfStarted(ctx context.Context, ref jobspec.Ref, live *api.Job) (*api.Job, error) {
	if live == nil || !*live.Stop {
		return live, nil
	}
	versions, err := d.Cluster.Versions(ctx, ref)
	if err != nil || len(versions) == 0 {
		return live, err
	}
	started := rollback.ToStartAgain(versions)
	started.Stop = new(false)
	return started, nil
}

// revertedTo returns the entry that someone has taken the live job back to, as with `nomad job revert` or a rollback
// with no name, if there is one. An error is left to warnOfDrift, which reads the same specs.
func (d *Deployer) revertedTo(ctx context.Context, ref jobspec.Ref, live *api.Job) (record.Job, bool) {
	recorded, _ := d.record.Latest().Job(ref)
	if !recorded.HasSpec() {
		return record.Job{}, false
	}
	// A stop does not undo a way back before it.
	live, _ = d.asIfStarted(ctx, ref, live)
	if found, err := d.Name.driftOf(ctx, recorded, live); err != nil || found.kept == nil {
		return record.Job{}, false
	}
	// A rollback may have kept tuning and today's secrets, but its receipt names what it has brought back.
	ofLive, _ := d.planner().ReceiptOf(ctx, ref, live)
	for _, entry := range d.record.Entries(ref) {
		isRestored := ofLive != nil && ofLive.RollbackFrom != nil && entry.Digest != "" && ofLive.Digest == entry.Digest
		kept, err := d.Name.Store.Spec(ctx, entry.Spec)
		hasItsSpec := err == nil && kept != nil && diff.SameRelease(kept, live)
		if isRestored || hasItsSpec {
			return entry, true
		}
	}
	return record.Job{}, false
}

// warnOfDrift warns of each job whose deploy would undo what someone else has done.
func (n namedPlanner) warnOfDrift(ctx context.Context, planned *releasePlan) {
	d := n.deployer
	latest := d.record.Latest()
	warnings := make([]result.Findings, len(planned.rollouts))
	parallel.Each(len(warnings), d.Readers, func(i int) {
		p := planned.rollouts[i].plan
		recorded, isRecorded := latest.Job(p.Job.Ref)
		// A job with no file is deployed as it is, with the edit.
		if !isRecorded || p.Unchanged || p.Job.Spec.File == "" && !planned.rollouts[i].goesBack() {
			return
		}
		switch found, err := d.Name.driftOf(ctx, recorded, p.Live); {
		case err != nil:
			warnings[i] = result.Findings{result.Warnf(result.CodeRecord, "job %q could not be checked for changes made by hand. %v", p.Job.Ref.ID, err)}
		case found.exists() && planned.rollouts[i].goesBack():
			warnings[i] = result.Findings{result.Warnf(result.CodeDrift,
				"job %q was %s by hand, outside %s. This rollback overwrites that change.", p.Job.Ref.ID, found.what, d.Name.Store.Title())}
		case found.exists():
			warnings[i] = result.Findings{result.Warnf(result.CodeDrift,
				"job %q was %s by hand, outside %s. This deploy overwrites that change. To keep the change, edit the files to match.",
				p.Job.Ref.ID, found.what, d.Name.Store.Title()).At(p.Job.Place())}
		}
	})
	d.warn(slices.Concat(warnings...))
}
