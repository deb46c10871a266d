package main

import (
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
	const sequences = 3
	s := soak{program: program, firstSeed: 1, steps: (sequences-1)*sequenceLength + 1, clusters: sequences, out: t.Output()}
	err = s.run(t.Context())
	if err != nil {
		t.Error(err)
	}
	if s.abandoned == s.sequences {
		t.Error("no sequence was played to its end")
	}
}

func TestASeedFixesItsSequence(t *testing.T) {
	first, again, other := generate(7), generate(7), generate(8)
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
