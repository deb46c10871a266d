package main

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"reflect"
	"slices"
	"testing"
)

func TestFixedSeeds(t *testing.T) {
	program := filepath.Join(t.TempDir(), "nomad-deploy")
	out, err := exec.Command("go", "build", "-o", program, "../../entrypoint/nomad-deploy").CombinedOutput()
	if err != nil {
		t.Fatalf("building the program: %v\n%s", err, out)
	}
	// These are a service with no deployments, a system job, and a service with canaries.
	for _, seed := range []uint64{2, 4, 15} {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			t.Parallel()
			// A busy machine can make a node miss its heartbeat, and then the sequence cannot be judged.
			const attempts = 3
			for range attempts {
				s := soak{program: program, firstSeed: seed, steps: 1, clusters: 1, out: t.Output()}
				if err := s.run(t.Context()); err != nil {
					t.Fatal(err)
				}
				if s.abandoned == 0 {
					return
				}
			}
			t.Errorf("the sequence was abandoned %d times, for the reasons above", attempts)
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
	needed := []step{scale{2}, scale{5}, scale{8}}
	replay := func(seq sequence) (ending, error) {
		for _, s := range needed {
			if !slices.Contains(seq.steps, s) {
				return ending{violations: []violation{{check: "another", sequence: seq}}}, nil
			}
		}
		return ending{violations: []violation{{check: "ours", sequence: seq}}}, nil
	}
	found := violation{check: "ours"}
	for count := range 9 {
		found.sequence.steps = append(found.sequence.steps, scale{count})
	}
	got := shrink(found, replay).sequence.steps
	if !slices.Equal(got, needed) {
		t.Errorf("got %v, want %v", got, needed)
	}
}
