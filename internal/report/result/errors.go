package result

import (
	"context"
	"errors"
)

// ErrTimeout is the cause of a context that the timeout input has ended.
var ErrTimeout = errors.New("the timeout has passed")

// coded is an error that knows which reason it gives a run.
type coded interface {
	error
	Reason() Code
}

// refusal is a finding on its way up as an error.
type refusal struct{ finding Finding }

func (r refusal) Error() string    { return r.finding.Message }
func (r refusal) Reason() Code     { return r.finding.Code }
func (r refusal) Wording() Wording { return r.finding.Wording }

// Err returns the finding as an error, which FindingOf turns back.
func (f Finding) Err() error { return refusal{f} }

// Refusef makes an error that has a reason.
func Refusef(code Code, format string, args ...any) error {
	return Errorf(code, format, args...).Err()
}

// FindingOf explains an error from before the first write. A refusal that has
// no place of its own gets the one given.
func FindingOf(err error, at Place) Finding {
	refused, isRefusal := errors.AsType[refusal](err)
	if !isRefusal {
		return Errorf(reasonOf(err), "%v", err)
	}
	if refused.finding.File == "" {
		return refused.finding.At(at)
	}
	return refused.finding
}

func reasonOf(err error) Code {
	if known, ok := errors.AsType[coded](err); ok {
		return known.Reason()
	}
	return CodeNomadError
}

// IsInterruption reports whether an error is the timeout or a signal.
func IsInterruption(err error) bool {
	return errors.Is(err, ErrTimeout) || errors.Is(err, context.Canceled)
}

// StatusOf returns how an error ends a piece of work. underWay says whether Nomad
// may be at work on our behalf: the outcome is then unknown, and not refused.
func StatusOf(err error, underWay bool) (Status, Code) {
	reason := reasonOf(err)
	switch {
	case errors.Is(err, ErrTimeout):
		return TimedOut, CodeTimeout
	case errors.Is(err, context.Canceled):
		return Cancelled, CodeCancelled
	case reason == CodeOlderRun:
		return Superseded, reason
	case !underWay:
		return Rejected, reason
	case reason == CodeConnection:
		return Unknown, CodeContactLost
	}
	return Unknown, reason
}

// Abort ends a job on an error. See StatusOf for underWay.
func (j *Job) Abort(err error, underWay bool) {
	j.Status, j.Reason = StatusOf(err, underWay)
	switch {
	case !IsInterruption(err):
		j.Message, j.Wording = err.Error(), wordingOf("%v", err)
	case underWay:
		j.Message = "Nomad may still be at work on it."
	default:
		j.Message = "Nothing was written for this job."
	}
}

// Abort ends a node or a volume on an error. See StatusOf for underWay.
func (i *Item) Abort(err error, underWay bool) {
	i.Status, i.Reason = StatusOf(err, underWay)
	i.Message, i.Wording = err.Error(), wordingOf("%v", err)
	if IsInterruption(err) {
		i.Message = "Nomad has not answered."
	}
}
