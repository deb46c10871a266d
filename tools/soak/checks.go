package main

// observation is all that a check knows of one step.
type observation struct {
	shape shape
	// history ends before the step.
	history history
	// canRun reports whether the tasks of a release would stay up, or complete.
	canRun func(release string) bool
	// verb is nil, and runs is empty, unless the step ran the program.
	verb verb
	runs []run
	// Nomad was at rest in both states.
	before, after state
}

// last is the run that counts. A step that was killed and run again must end where one whole run would have.
func (o observation) last() run { return o.runs[len(o.runs)-1] }

// check returns what is wrong. It returns nil if the promise is kept, and also if the promise says nothing of this step.
type check func(observation) error

// brokenChecks has the table of checks. A new check needs a function and a row here.
func brokenChecks(o observation) []violation {
	var broken []violation
	for _, row := range []struct {
		name  string
		check check
	}{
		{"green means running", eachRun(greenMeansRunning)},
		{"red says why", eachRun(redSaysWhy)},
		{"a refusal writes nothing", eachRun(refusalWritesNothing)},
		{"changed=false writes no job", eachRun(unchangedWritesNoJob)},
		{"a certain failure is refused", on(certainFailureIsRefused)},
		{"a good release is green", on(goodReleaseIsGreen)},
		{"a healthy release is not undone", on(healthyReleaseIsNotUndone)},
		{"healthy work is left alone", on(healthyWorkIsLeftAlone)},
		{"an unchanged healthy job is not written", on(healthyJobIsNotWritten)},
		{"a failed deploy goes back to what was there", on(failedDeployGoesBack)},
		{"rollback goes to the last good release", on(rollbackGoesToLastGood)},
		{"rollback stays on the way back", on(rollbackStaysOnTheWayBack)},
		{"promote takes only its own release", on(promoteTakesItsOwnRelease)},
		{"stop is green", on(stopIsGreen)},
		{"a scaled count is kept", scaledCountIsKept},
		{"twice is once", twiceIsOnce},
		{"red says what is serving", eachRun(redSaysWhatIsServing)},
		{"nothing running or retained lacks its value", nothingLacksItsValue},
		{"no secret is shown", eachRun(secretIsNotShown)},
	} {
		problem := row.check(o)
		if problem != nil {
			broken = append(broken, violation{check: row.name, problem: problem, before: o.before, after: o.after, runs: o.runs})
		}
	}
	return broken
}

// on applies a check to the steps that run one verb.
func on[V verb](checkVerb func(observation, V) error) check {
	return func(o observation) error {
		v, matches := o.verb.(V)
		if !matches {
			return nil
		}
		return checkVerb(o, v)
	}
}

// eachRun applies a check to every run that was not killed.
func eachRun(checkRun func(observation, run) error) check {
	return func(o observation) error {
		for _, r := range o.runs {
			if r.killed {
				continue
			}
			problem := checkRun(o, r)
			if problem != nil {
				return problem
			}
		}
		return nil
	}
}
