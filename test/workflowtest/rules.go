package workflowtest

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3" //nolint:depguard // This package is never shipped.
)

var (
	expression  = regexp.MustCompile(`\$\{\{\s*(.*?)\s*\}\}`)
	secretUse   = regexp.MustCompile(`\bsecrets\.([\w-]+)`)
	variableUse = regexp.MustCompile(`\$\{\{[^}]*\bvars\.`)
	storable    = regexp.MustCompile(`^[A-Za-z_]\w*$`)
	allSecrets  = regexp.MustCompile(`(?i)toJSON\(\s*secrets\s*\)`)
	actionUse   = regexp.MustCompile(`uses: ([\w./-]+)@v(\d+)`)
	neededValue = regexp.MustCompile(`needs\.[\w-]+\.outputs\.([\w-]+)`)
	// callWithoutExec matches a line that starts with the CLI.
	callWithoutExec = regexp.MustCompile(`(?m)^\s*nomad-deploy\s`)
	// bounded matches the expressions that are never longer than longestBounded.
	bounded = regexp.MustCompile(`^(needs\.[\w-]+\.outputs\.digest|github\.(sha|run_id|event\.number|event\.pull_request\.number))$`)
)

const (
	longestGroup   = 400
	longestBounded = 40
)

// checkText has the rules that hold anywhere in a file.
func checkText(text string) (faults []string) {
	if strings.Contains(text, "head.repo.fork") {
		faults = append(faults, "head.repo.fork is true for a fork's own pull requests; compare head.repo.full_name with github.repository")
	}
	if strings.Contains(text, "head.repo.full_name") && !strings.Contains(text, "dependabot[bot]") {
		faults = append(faults, "forks are told apart, but Dependabot gets no secrets either")
	}
	if allSecrets.MatchString(text) {
		faults = append(faults, "GitHub may hold a workflow with toJSON(secrets) for approval; name each secret")
	}
	firstOnNode24 := map[string]int{
		"actions/checkout": 5, "actions/setup-go": 6, "actions/cache": 5, "actions/attest-build-provenance": 3, "tailscale/github-action": 4,
	}
	for _, use := range actionUse.FindAllStringSubmatch(text, -1) {
		if major, _ := strconv.Atoi(use[2]); major < firstOnNode24[use[1]] {
			faults = append(faults, fmt.Sprintf("%s@v%d is on Node 20 or older; use v%d", use[1], major, firstOnNode24[use[1]]))
		}
	}
	if strings.Contains(text, "workflow_call") && variableUse.MatchString(text) {
		faults = append(faults, "a reusable workflow gets its caller's vars unasked; take an input")
	}
	if !strings.Contains(text, "workflow_call") {
		for _, use := range secretUse.FindAllStringSubmatch(text, -1) {
			if !isStorable(use[1]) && use[1] != "GITHUB_TOKEN" {
				faults = append(faults, fmt.Sprintf("GitHub cannot store a secret named %s", use[1]))
			}
		}
	}
	return faults
}

func isStorable(name string) bool {
	return storable.MatchString(name) && !strings.HasPrefix(strings.ToUpper(name), "GITHUB_")
}

// checkDeclaredSecrets wants a twin that GitHub can store for each secret that it cannot.
func (w workflow) checkDeclaredSecrets() (faults []string) {
	if w.call == nil {
		return nil
	}
	described := ""
	for name, secret := range w.call.Secrets {
		if isStorable(name) {
			described += entries(secret)["description"].Value
		}
	}
	for _, name := range slices.Sorted(maps.Keys(w.call.Secrets)) {
		if !isStorable(name) && !strings.Contains(described, "`"+name+"`") {
			faults = append(faults, fmt.Sprintf("GitHub cannot store a secret named %s, and no other is described as standing for it", name))
		}
	}
	return faults
}

func (w workflow) checkConcurrency() []string {
	faults := checkGroup(w.Concurrency)
	for _, j := range w.Jobs {
		if j.awaitsPromotion() && !w.Concurrency.IsZero() {
			return append(faults, "a promotion that waits for approval would hold the workflow's concurrency group, and block a fix")
		}
	}
	return faults
}

func checkGroup(concurrency yaml.Node) (faults []string) {
	group := cmp.Or(concurrency.Value, entries(concurrency)["group"].Value)
	for _, found := range expression.FindAllStringSubmatch(group, -1) {
		if !bounded.MatchString(found[1]) {
			faults = append(faults, fmt.Sprintf("the concurrency group has %s, whose length has no known bound", found[1]))
		}
	}
	if len(expression.ReplaceAllString(group, strings.Repeat("x", longestBounded))) > longestGroup {
		faults = append(faults, fmt.Sprintf("the concurrency group may be longer than %d characters", longestGroup))
	}
	return faults
}

func (s step) isOurAction() bool { return strings.HasPrefix(s.Uses, "nomaddeploy/nomad-deploy@") }

func (s step) promotes() bool {
	return s.isOurAction() && strings.Trim(s.With["command"], "${}' ") == "promote"
}

func (j job) awaitsPromotion() bool {
	callsWithApproval := j.With["promotion-environment"] != ""
	return callsWithApproval || !j.Environment.IsZero() && slices.ContainsFunc(j.Steps, step.promotes)
}

func (w workflow) checkJob(j job) []string {
	faults := checkGroup(j.Concurrency)
	broken := func(isBroken bool, fault string) {
		if isBroken {
			faults = append(faults, fault)
		}
	}
	broken(j.awaitsPromotion() && !j.Concurrency.IsZero(), "it would hold its concurrency group while it waits for approval, and block a fix")
	for _, read := range neededValue.FindAllStringSubmatch(j.If, -1) {
		broken(read[1] == "status", "masking can drop the status output, and the job would be skipped")
	}
	broken(isMaskable(j.With["check-index"]), "masking can drop what check-index is given; pass the guard output")

	permissions := j.Permissions
	if permissions.IsZero() {
		permissions = w.Permissions
	}
	// A reusable workflow has its caller's permissions.
	lacks := func(permission string) bool {
		return w.call == nil && permissions.Value != "write-all" && entries(permissions)[permission].Value != "write"
	}
	checkPermissions := func(with map[string]string, commentsByDefault bool) {
		comments := with["comment"] == "true" || commentsByDefault && with["comment"] == ""
		broken(with["auth-method"] != "" && lacks("id-token"), "auth-method needs id-token: write")
		broken(comments && lacks("pull-requests"), "a comment needs pull-requests: write")
	}
	if strings.HasPrefix(j.Uses, ourWorkflows) {
		checkPermissions(j.With, strings.HasPrefix(j.Uses, ourWorkflows+"plan.yml"))
	}
	for i, s := range j.Steps {
		broken(callWithoutExec.MatchString(s.Run), "its shell would pass no cancellation on to nomad-deploy; put exec in front")
		if !s.isOurAction() {
			continue
		}
		checkPermissions(s.With, false)
		index := s.With["check-index"]
		broken(isMaskable(index), "masking can drop what check-index is given; pass the guard output")
		// The action refuses an empty guard by itself, but only a step can say that GitHub has dropped an output.
		isGuarded := strings.Contains(index, "inputs.") || failsWithout(j.Steps[:i], neededValue.FindString(index))
		broken(s.promotes() && !isGuarded, "it promotes, and no earlier step fails when the guard is missing")
		deploys := w.call == nil && s.With["command"] == "" || s.promotes() || strings.Contains(s.With["command"], "deploy")
		broken(deploys && !j.Environment.IsZero() && entries(j.Environment)["url"].Value == "", "its environment has no url")
	}
	return faults
}

func isMaskable(checkIndex string) bool {
	read := neededValue.FindStringSubmatch(checkIndex)
	return read != nil && read[1] != "guard"
}

func failsWithout(steps []step, value string) bool {
	return value != "" && slices.ContainsFunc(steps, func(s step) bool {
		return strings.Contains(s.If, "!"+value) && strings.Contains(s.Run, "exit 1")
	})
}
