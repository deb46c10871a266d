package deploy

import (
	"context"
	"maps"
	"slices"

	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/record"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
)

// claim takes the jobs that are new to the name, and those that the run may write, since another name may have had them meanwhile.
func (l *ledger) claim(ctx context.Context, jobs []record.Job, latest record.Release) error {
	takenFrom := make([]string, len(jobs))
	err := l.forEach(len(jobs), func(i int) (err error) {
		known, _ := latest.Job(jobs[i].Ref())
		isMember := known.HasSpec() && !known.Orphan
		if !jobs[i].Orphan && (!isMember || jobs[i].InDoubt) {
			takenFrom[i], err = l.store.Claim(ctx, jobs[i].Name)
		}
		return err
	})
	idsByRecord := map[string][]string{}
	for i, path := range takenFrom {
		if path != "" {
			idsByRecord[path] = append(idsByRecord[path], jobs[i].ID)
		}
	}
	for _, path := range slices.Sorted(maps.Keys(idsByRecord)) {
		l.deployer.Observer.Warn(result.Warnf(result.CodeRecord,
			"this run takes %s from the record %s. If that is not meant, check release, environment and namespace.",
			result.Some(idsByRecord[path]), path))
	}
	return err
}

// splitByOwner parts jobs into those that are still the name's, and those that another name has taken since. It warns of the latter.
func (l *ledger) splitByOwner(ctx context.Context, jobs []record.Job) (ours []record.Job, taken []jobspec.Ref, _ error) {
	ctx, cancel := l.deployer.withDeadline(ctx)
	defer cancel()
	owners := make([][]string, len(jobs))
	err := l.forEach(len(jobs), func(i int) (err error) {
		owners[i], err = l.store.TakenBy(ctx, jobs[i].Name)
		return err
	})
	for i, job := range jobs {
		if len(owners[i]) == 0 {
			ours = append(ours, job)
			continue
		}
		taken = append(taken, job.Ref())
		l.deployer.Observer.Warn(result.Warnf(result.CodeOrphan, "job %q is left as it is, as the record %s has taken it since.", job.ID, result.Some(owners[i])))
	}
	return ours, taken, err
}
