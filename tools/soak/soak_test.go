package main

import (
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
)

func TestFixedSeeds(t *testing.T) {
	if testing.Short() {
		t.Skip("it needs Nomad")
	}
	program := filepath.Join(t.TempDir(), "nomad-deploy")
	out, err := exec.Command("go", "build", "-o", program, "../../entrypoint/nomad-deploy").CombinedOutput()
	if err != nil {
		t.Fatalf("building the program: %v\n%s", err, out)
	}
	// The first steps of each have a kill, a failed deploy that is taken back, tuning and a rollback.
	const steps = 8
	for _, seq := range []sequence{generate(125), generate(514)} {
		t.Run(seq.shape.String(), func(t *testing.T) {
			t.Parallel()
			c, err := startCluster(t.Context())
			if err != nil {
				t.Fatal(err)
			}
			defer c.Stop()
			end, err := play(t.Context(), c, program, seq.without(steps, sequenceLength))
			if err != nil || end.abandoned != nil || end.violation != nil {
				t.Errorf("%s; error: %v; violation: %v", end, err, end.violation)
			}
		})
	}
}

func TestASeedFixesItsSequence(t *testing.T) {
	first, again, other := generate(7), generate(7), generate(9)
	if !reflect.DeepEqual(first, again) {
		t.Errorf("one seed gave %v and %v", first, again)
	}
	if reflect.DeepEqual(first.steps, other.steps) {
		t.Errorf("two seeds gave %v", first.steps)
	}
}

func TestShrinkKeepsOnlyTheStepsThatMatter(t *testing.T) {
	needed := []step{redeploy{back: 2}, redeploy{back: 5}, redeploy{back: 8}}
	replay := func(seq sequence) (ending, error) {
		check := "ours"
		if slices.ContainsFunc(needed, func(s step) bool { return !slices.Contains(seq.steps, s) }) {
			check = "another"
		}
		return ending{violation: &violation{breach: breach{check: check}, sequence: seq}}, nil
	}
	found := violation{breach: breach{check: "ours"}}
	for back := range 9 {
		found.sequence.steps = append(found.sequence.steps, redeploy{back: back})
	}
	if got := shrink(found, replay).sequence.steps; !slices.Equal(got, needed) {
		t.Errorf("got %v, want %v", got, needed)
	}
}
