package jobspec

import (
	"testing"

	"github.com/hashicorp/nomad/api"
)

func TestEditSettlesTheStoredSource(t *testing.T) {
	raise := func(job *api.Job) { job.Priority = new(70) }
	for name, c := range map[string]struct {
		kind        EditKind
		edit        func(*api.Job)
		keepsSource bool
	}{
		"a new definition":             {DropSource, raise, false},
		"an edit that changes nothing": {DropSource, func(job *api.Job) { job.Priority = new(60) }, true},
		"fitting it to the cluster":    {KeepSource, raise, true},
	} {
		spec, _ := Parse("f", []byte(`job "j" { priority = 60 }`), Options{})
		edited := spec.Edit(c.kind, c.edit)
		if keepsSource := edited.Submission != nil; keepsSource != c.keepsSource {
			t.Errorf("%s: keeping the source is %t", name, keepsSource)
		}
		if *spec.Job.Priority != 60 || spec.Submission == nil {
			t.Errorf("%s: the original was changed", name)
		}
	}
}
