package verdict

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// All that we know of Vault is in a task's events, which quote its replies.
var (
	vaultReply   = regexp.MustCompile(`Code: (\d+)\. Errors: (?:\* \d+ errors? occurred: )?\* (.*)`)
	vaultRole    = regexp.MustCompile(`role "([^"]*)" could not be found`)
	vaultRequest = regexp.MustCompile(`vault\.(read|list|write|pki)\(([^)\s]*)`)
)

// classifyVault returns the kind of Vault failure that the message of a failing event tells of, if any.
func classifyVault(message string) (Kind, string) {
	status, words := "", message
	if reply := vaultReply.FindStringSubmatch(message); reply != nil {
		status, words = reply[1], reply[2]
	}
	if strings.HasPrefix(message, "Vault") && strings.Contains(message, "failed to derive") {
		if role := vaultRole.FindStringSubmatch(words); role != nil {
			return VaultRoleMissing, fmt.Sprintf("could not log in to Vault, which has no role %q (%s)", role[1], words)
		}
		return VaultLoginFailed, "could not log in to Vault: " + words
	}
	paths := vaultPathsIn(message)
	if len(paths) == 0 || !strings.HasPrefix(message, "Template failed") {
		return noFailure, ""
	}
	path := paths[0]
	switch {
	case status == "403":
		return VaultDenied, fmt.Sprintf("is denied the path %s in Vault (%s)", path, words)
	case strings.Contains(message, "no secret exists at"):
		return VaultSecretMissing, fmt.Sprintf("needs the secret %s, which does not exist in Vault", path)
	}
	return VaultFailed, fmt.Sprintf("could not get %s from Vault: %s", path, words)
}

func vaultPathsIn(message string) (paths []string) {
	for _, request := range vaultRequest.FindAllStringSubmatch(message, -1) {
		paths = append(paths, request[2])
	}
	return paths
}

// awaitsVault reports whether all that a template is missing comes from Vault. A long list ends with "and 2 more".
func awaitsVault(missing string) bool {
	return !slices.ContainsFunc(strings.Split(missing, ", "), func(dependency string) bool {
		return !strings.HasPrefix(dependency, "vault.") && !strings.HasPrefix(dependency, "and ")
	})
}

// waitingForVault cannot say why: Nomad keeps Vault's answer to itself until it has used its retries.
func waitingForVault(task, missing string) Problem {
	return Problem{
		Kind: VaultWaiting, Reason: result.CodeUnhealthy, Task: task,
		Summary: fmt.Sprintf("Task %q cannot start, because a template waits for %s: the secret is missing, or the path is denied", task, missing),
		Advice: "Check that the secret exists, and that the policies of the task's Vault role allow its path. " +
			"Nomad says which it is when the client's vault_retry has run out, by default after 5 minutes. The client's log has it at once.",
	}
}

// isVaultsAnswerNear is true while it pays to wait past the healthy_deadline. On Nomad's
// defaults, a template's retries run out 4 s after it, and only then does an event say why.
func isVaultsAnswerNear(a *alloc) bool {
	const from, until = 4*time.Minute + 45*time.Second, 5*time.Minute + 30*time.Second
	for _, state := range a.TaskStates {
		if missing := awaitedByTemplate(state); missing != "" && awaitsVault(missing) {
			return a.waited > from && a.waited < until
		}
	}
	return false
}

func (f failure) isOnVaultPath() bool {
	return f.kind == VaultDenied || f.kind == VaultSecretMissing || f.kind == VaultFailed
}

func (j *judge) hasFailedOnVaultPath(a *alloc) bool {
	return slices.ContainsFunc(j.memory.failures, func(f failure) bool { return f.alloc.ID == a.ID && f.isOnVaultPath() })
}

// knowsVaultsAnswer reports whether a task has already failed on a path that it now waits for again.
func (j *judge) knowsVaultsAnswer(g *group, a *alloc, task string) bool {
	awaited := vaultPathsIn(awaitedByTemplate(a.TaskStates[task]))
	return slices.ContainsFunc(j.memory.failures, func(f failure) bool {
		return f.isOnVaultPath() && f.group == g.name && f.task == task && slices.Contains(awaited, f.vaultPath)
	})
}
