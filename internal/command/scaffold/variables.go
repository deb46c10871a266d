package scaffold

import (
	"regexp"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/job/credential"
)

var (
	decodedVariable = regexp.MustCompile(`base64decode\(\s*var\.([\w-]+)\s*\)`)
	// publicName ends with a word for what nobody keeps secret. Masking such a value would garble the log.
	publicName = regexp.MustCompile(`(^|[_-])(tag|version|image|digest|sha|commit|revision|branch|count|replica|cpu|memory|port|` +
		`datacenter|dc|region|zone|namespace|pool|domain|host|hostname|name)s?$`)
)

// encodedStandIn is "1" in base64.
const encodedStandIn = "MQ=="

// encodeStandIns gives a stand-in that can be decoded to each required variable that the job decodes.
func encodeStandIns(required map[string]string, source []byte) {
	for _, match := range decodedVariable.FindAllSubmatch(source, -1) {
		if name := string(match[1]); required[name] != "" {
			required[name] = encodedStandIn
		}
	}
}

// mayBeSecret is true in doubt, since GitHub prints a variable's value in the log of each step that gets it.
func mayBeSecret(name, standIn string) bool {
	isSwitch := standIn == "false"
	isPublic := publicName.MatchString(strings.ToLower(name)) && !credential.IsName(name) && standIn != encodedStandIn
	return !isSwitch && !isPublic
}
