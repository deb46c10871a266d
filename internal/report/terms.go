package report

import (
	"regexp"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// terms are the names that any report may have outside a message's format. A runner must be told
// of a secret before there is a message, so these are also the only secrets that it does not mask.
const terms = " " +
	// Statuses and codes.
	"healthy completed scheduled registered awaiting promotion checked planned done failed superseded skipped drifted " +
	"rejected timed cancelled unknown started input file manifest secret volume invalid placeholder ignored field time " +
	"zone schedule count artifact limit layout insecure unverified checksum symlink escape link flattened fragile image " +
	"floating driver config template variable missing preview conflict policy script last node resources preserved reset " +
	"outage mixed rollback spec differs overlap nomad warning connection access denied found verify record drift orphan " +
	"takeover older once check index unplaceable task unhealthy deployment inconclusive stopped recovered partial still running " +
	"checks unseen drain deadline timeout contact lost error rolled back github internal " +
	// The commands that we offer.
	"deploy stop status alloc logs eval reschedule force promote namespace version release environment suffix preserve counts false " +
	// What Nomad and the reports call things.
	"service batch system group allocation allocations canary canaries port memory consul vault unchanged pending waiting "

var (
	letters = regexp.MustCompile(`^[A-Za-z]+$`)
	// fieldOfDiff matches a line of a diff up to its value.
	fieldOfDiff = regexp.MustCompile(`^ *[-+!] +[a-z_]+ =`)
	// wordOrValue matches a word. Or it matches what sets a value apart from a
	// sentence, with that value: quotes, an equals sign, or the punctuation of a path or an address.
	wordOrValue = regexp.MustCompile(`"[^"\n]*"|= ?\S+|[\w.@/-]*[\d_@/][\w.@/-]*|[A-Za-z]+`)
)

func isTerm(word string) bool { return strings.Contains(terms, " "+strings.ToLower(word)+" ") }

// isInTerms reports whether a secret is one of the terms, or part of one.
func isInTerms(secret string) bool {
	return letters.MatchString(secret) && strings.Contains(terms, strings.ToLower(secret))
}

// replaceOutsideOurWords leaves the terms and our phrases as they are. To hide "health" in
// "healthy" would garble the report, and would also tell every reader what the secret is.
func replaceOutsideOurWords(text string, wording result.Wording, replacer *strings.Replacer) string {
	var done strings.Builder
	end := 0
	for _, at := range wordOrValue.FindAllStringIndex(text, -1) {
		part := text[at[0]:at[1]]
		if replaced := replacer.Replace(part); replaced != part && !isTerm(part) && !wording.Covers(text, at[0], at[1]) {
			done.WriteString(text[end:at[0]] + replaced)
			end = at[1]
		}
	}
	return done.String() + text[end:]
}
