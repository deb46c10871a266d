package result

import (
	"strings"
	"testing"
)

func TestOf(t *testing.T) {
	for _, c := range []struct {
		statuses      string
		wrote         bool
		want, primary Status
	}{
		{"completed healthy scheduled", true, Healthy, Scheduled},
		{"healthy registered awaiting-promotion", true, AwaitingPromotion, AwaitingPromotion},
		{"timed-out superseded failed unknown", true, Failed, TimedOut},
		{"skipped timed-out cancelled", true, Cancelled, TimedOut},
		{"healthy skipped", true, Failed, Skipped},
		{"healthy rejected", true, Failed, Failed},
		{"healthy rejected", false, Rejected, Rejected},
		{"healthy something-new", true, Unknown, "something-new"},
		{"", false, Unknown, ""},
	} {
		var jobs []Job
		for status := range strings.FieldsSeq(c.statuses) {
			jobs = append(jobs, Job{Status: Status(status)})
		}
		if r := Of(jobs, c.wrote); r.Status != c.want || r.Primary().Status != c.primary {
			t.Errorf("%q gives %s, with a primary job that is %s", c.statuses, r.Status, r.Primary().Status)
		}
	}
}
