// Package deploy plans jobs, registers them and follows them to a result. It
// emits events and never prints. A failed deploy is a value; a Go error means
// that we could not act or observe.
package deploy

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/cluster"
	"github.com/nomaddeploy/nomad-deploy/internal/config"
	"github.com/nomaddeploy/nomad-deploy/internal/diff"
	"github.com/nomaddeploy/nomad-deploy/internal/jobspec"
	"github.com/nomaddeploy/nomad-deploy/internal/result"
	"github.com/nomaddeploy/nomad-deploy/internal/script"
	"github.com/nomaddeploy/nomad-deploy/internal/values"
)

// ErrTimeout is the cause of a context that ended by the timeout input.
var ErrTimeout = errors.New("the timeout has passed")

// Deployer acts on one cluster. Its methods take a context that only a signal
// ends, because recovery goes on after Deadline.
type Deployer struct {
	Cluster  *cluster.Client
	Observer result.Observer
	Deadline time.Time
	// Timeout is what a rollback gets afresh.
	Timeout  time.Duration
	Parallel int
	Diff     diff.Options

	// planOnly is true for a run that will write nothing.
	planOnly bool
}

// Unit is one job of a run, loaded and checked.
type Unit struct {
	Ref cluster.Ref
	// Spec is nil where the command needs only the job's name.
	Spec    *jobspec.Spec
	Options config.Options
	// CheckIndex, if set, is the modify index that the live job must have.
	CheckIndex *uint64
	// Suffix is the run's id-suffix.
	Suffix  string
	Scripts []*script.Script

	FromManifest bool
	Needs        []*Unit
	Volumes      []*Volume
	Values       []values.Value

	// Known is what the checks have filled in of the job's result.
	Known result.Job
}

func (d *Deployer) bounded(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithDeadlineCause(ctx, d.Deadline, ErrTimeout)
}

// afresh returns a Deployer for recovery, with the whole timeout again.
func (d *Deployer) afresh() *Deployer {
	fresh := *d
	fresh.Deadline = time.Now().Add(d.Timeout)
	return &fresh
}

func (d *Deployer) say(u *Unit, format string, args ...any) {
	d.Observer.Event(result.Event{Job: u.Ref.ID, Text: fmt.Sprintf(format, args...)})
}

// newResult starts a job's result.
func (d *Deployer) newResult(u *Unit) result.Job {
	job := u.Known
	job.ID, job.Namespace, job.URL = u.Ref.ID, u.Ref.Namespace, d.Cluster.JobURL(u.Ref)
	return job
}

// Interruption returns the status for an error that is a timeout or a signal.
func Interruption(err error) (result.Status, result.Code, bool) {
	switch {
	case errors.Is(err, ErrTimeout):
		return result.TimedOut, result.CodeTimeout, true
	case errors.Is(err, context.Canceled):
		return result.Cancelled, result.CodeCancelled, true
	}
	return "", "", false
}

// abort ends a job on an error. underWay says whether Nomad may be at work on
// our behalf, in which case the outcome is unknown rather than refused.
func abort(job *result.Job, err error, underWay bool) {
	job.Message = err.Error()
	if status, reason, ok := Interruption(err); ok {
		job.Status, job.Reason, job.Message = status, reason, "Nothing was written for this job."
		if underWay {
			job.Message = "Nomad may still be at work on it."
		}
		return
	}
	job.Status, job.Reason = result.Rejected, cluster.CodeOf(err)
	if refused, ok := errors.AsType[refusal](err); ok {
		job.Reason = refused.Code
	}
	if underWay {
		job.Status = result.Unknown
		if job.Reason == result.CodeConnection {
			job.Reason = result.CodeContactLost
		}
	}
}

// mayHaveLanded reports whether a write that ended with err may have been applied.
func mayHaveLanded(err error, client *cluster.Client) bool {
	_, _, interrupted := Interruption(err)
	return err == nil || (interrupted || cluster.Is(err, cluster.Lost, cluster.Unanswered)) && client.Wrote()
}

// isParent reports whether a job only starts children, by schedule or by dispatch.
func isParent(job *api.Job) bool { return job.IsPeriodic() || job.IsParameterized() }

// refusal is a finding on its way up as an error.
type refusal struct{ result.Finding }

func (r refusal) Error() string { return r.Message }

func refusef(code result.Code, format string, args ...any) error {
	return refusal{result.Errorf(code, format, args...)}
}

// findingsOf explains each job's error, if any, from before the first write.
func findingsOf(units []*Unit, errs []error) (findings result.Findings) {
	for i, err := range errs {
		if err != nil {
			findings = append(findings, findingOf(err, units[i].Known.Place))
		}
	}
	return findings
}

// findingOf puts a refusal that has no place of its own at the one given.
func findingOf(err error, at result.Place) result.Finding {
	if refused, ok := errors.AsType[refusal](err); ok {
		if refused.File == "" {
			return refused.At(at)
		}
		return refused.Finding
	}
	return result.Errorf(cluster.CodeOf(err), "%v", err)
}

// nomadCommand writes a command of the Nomad CLI that finds the job.
func nomadCommand(ref cluster.Ref, command string, args ...string) string {
	words := []string{"nomad", command}
	if ref.Namespace != "default" {
		args = append([]string{"-namespace", ref.Namespace}, args...)
	}
	for _, arg := range args {
		if strings.ContainsFunc(arg, func(r rune) bool { return r > '~' || !strings.ContainsRune(shellSafe, r) }) {
			arg = "'" + strings.ReplaceAll(arg, "'", `'\''`) + "'"
		}
		words = append(words, arg)
	}
	return strings.Join(words, " ")
}

const shellSafe = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_./"
