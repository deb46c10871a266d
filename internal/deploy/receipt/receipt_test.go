package receipt

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"github.com/hashicorp/nomad/api"

	"github.com/nomaddeploy/nomad-deploy/internal/job/jobspec"
)

func TestAReceiptSurvivesInEveryKindOfSource(t *testing.T) {
	want := Receipt{Format: format, Version: 7, Actor: "a\"\n*/ ${x}", Run: Run{Workflow: "w", ID: 3}, Said: jobspec.Sizes{{Name: "g", Count: 2}}}
	for name, text := range map[string]string{
		"HCL":                    "job \"a\" {\n}\n",
		"HCL with no last break": "job \"a\" {\n} # end",
		"the API's JSON":         ` {"Job": {"ID": "a"}}`,
		"HCL's JSON":             `{"job": {"a": {}}}`,
	} {
		first := Receipt{Version: 1}.AttachTo(api.JobSubmission{Source: text})
		second := want.AttachTo(*first)
		if diff := cmp.Diff(&want, In(second)); diff != "" {
			t.Errorf("%s:\n%s", name, diff)
		}
		if rest := carrier.ReplaceAllString(second.Source, ""); rest != text {
			t.Errorf("%s: the source has become %q", name, rest)
		}
		spec, findings := jobspec.Parse("f", []byte(second.Source), jobspec.Options{NameOnly: true})
		if spec == nil || *spec.Job.ID != "a" {
			t.Errorf("%s no longer parses: %v", name, findings)
		}
	}
}

func TestASourceThatIsTooLargeGivesWayToTheReceipt(t *testing.T) {
	source := Receipt{Version: 1}.AttachTo(api.JobSubmission{Source: "job {}", VariableFlags: map[string]string{"a": strings.Repeat("x", maxSource)}})
	if In(source) == nil || sizeOf(*source) > 1000 {
		t.Errorf("%d bytes are stored, with the receipt %v", sizeOf(*source), In(source))
	}
}

func TestWhatCannotBeReadIsNoReceipt(t *testing.T) {
	for _, source := range []*api.JobSubmission{nil, {Source: "job {}"}, {Source: "job {}\n# " + label + "damaged\n"}} {
		if found := In(source); found != nil {
			t.Errorf("found %v in %v", found, source)
		}
	}
}
