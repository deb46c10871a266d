package result

import (
	"fmt"
	"time"
)

// Stage says when a check of verify-url or verify-query was made.
type Stage string

// The stages of a rollout that are checked.
const (
	OnCanaries Stage = "canaries"
	OnRollout  Stage = "rollout"
)

// CheckOutcome is how one check has ended.
type CheckOutcome string

// The outcomes of a check.
const (
	CheckPassed       CheckOutcome = "passed"
	CheckFailed       CheckOutcome = "failed"
	CheckInconclusive CheckOutcome = "inconclusive"
)

// Verification is one check at one stage.
type Verification struct {
	Check   string       `json:"check"`
	Stage   Stage        `json:"stage"`
	Outcome CheckOutcome `json:"outcome"`
	Samples []Sample     `json:"-"`
}

// Sample is what a check has got, one or more times in a row.
type Sample struct {
	// After and Until count from the first request of the stage.
	After, Until time.Duration
	Times        int
	What         string
	Passed       bool
}

// When writes "4s", or "4s to 9s, 6 times".
func (s Sample) When() string {
	if s.Times == 1 {
		return s.After.Round(time.Second).String()
	}
	return fmt.Sprintf("%s to %s, %d times", s.After.Round(time.Second), s.Until.Round(time.Second), s.Times)
}
