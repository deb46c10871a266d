package report

import "github.com/nomaddeploy/nomad-deploy/internal/report/result"

// verifications shows each check with its samples. A comment leaves those out, as they name addresses inside the cluster.
func (p *page) verifications(checks []result.Verification) {
	for _, check := range checks[:p.keep(len(checks))] {
		mark := map[result.CheckOutcome]string{result.CheckPassed: "✅", result.CheckFailed: "❌", result.CheckInconclusive: "⚠️"}[check.Outcome]
		p.raw("%s On the %s: %s", mark, check.Stage, p.code(check.Check))
		if p.isPublic() || len(check.Samples) == 0 {
			continue
		}
		p.table([]string{"Time", "Got", "Passed"}, len(check.Samples), func(i int) []string {
			sample := check.Samples[i]
			return []string{sample.When(), p.text(sample.What), map[bool]string{true: "yes", false: "no"}[sample.Passed]}
		})
	}
}
