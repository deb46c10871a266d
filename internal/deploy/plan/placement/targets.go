package placement

import (
	"slices"
	"strings"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// The attributes that a target's constraint names.
const (
	byName = "${node.unique.name}"
	byID   = "${node.unique.id}"
)

// Targets has a constraint for each group of a job, in their order. It is nil for a group with no target.
type Targets []*api.Constraint

// LiveTargets returns the targets that the live version of a job has.
func LiveTargets(job, live *api.Job) Targets {
	targets := make(Targets, len(job.TaskGroups))
	for i, group := range job.TaskGroups {
		liveGroup := live.LookupTaskGroup(jobspec.Value(group.Name))
		// A target is the first constraint after the file's own.
		if liveGroup == nil || len(liveGroup.Constraints) <= len(group.Constraints) {
			continue
		}
		next := liveGroup.Constraints[len(group.Constraints)]
		if next.LTarget == byName || next.LTarget == byID {
			targets[i] = next
		}
	}
	return targets
}

// AddTo returns the job with the targets among its groups' constraints.
func (ts Targets) AddTo(spec *jobspec.Spec) *jobspec.Spec {
	return spec.Edit(jobspec.DropSource, func(job *api.Job) {
		for i, target := range ts {
			if target != nil {
				job.TaskGroups[i].Constrain(target)
			}
		}
	})
}

// Describe puts the targets of a canonical job in the result's terms.
func (ts Targets) Describe(job *api.Job) (described []result.Target) {
	for i, target := range ts {
		if target != nil {
			described = append(described, result.Target{Group: *job.TaskGroups[i].Name, Nodes: strings.Split(target.RTarget, ",")})
		}
	}
	return described
}

// targetOf names the chosen nodes. It goes by their names, which outlive a rebuilt
// machine, unless those would admit other candidates too.
func targetOf(chosen, candidates []*api.NodeListStub) *api.Constraint {
	var names, ids []string
	for _, n := range chosen {
		names = append(names, n.Name)
		ids = append(ids, n.ID)
	}
	operand := api.ConstraintSetContainsAny
	if len(chosen) == 1 {
		operand = "="
	}
	named := api.NewConstraint(byName, operand, strings.Join(names, ","))
	if slices.Equal(admitted(named, candidates), chosen) {
		return named
	}
	return api.NewConstraint(byID, operand, strings.Join(ids, ","))
}

// admitted returns the candidates that a target names, and none for nil.
func admitted(target *api.Constraint, candidates []*api.NodeListStub) []*api.NodeListStub {
	if target == nil {
		return nil
	}
	values := strings.Split(target.RTarget, ",")
	return slices.DeleteFunc(slices.Clone(candidates), func(n *api.NodeListStub) bool {
		return !slices.Contains(values, n.Name) && !slices.Contains(values, n.ID)
	})
}
