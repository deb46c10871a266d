package config

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/nomaddeploy/nomad-deploy/internal/report/result"
)

// DefaultManifest is the manifest that the CLI finds by itself.
const DefaultManifest = "nomad-deploy.yml"

// bareWord has no extension, folder or glob, so it does not look like a file.
var bareWord = regexp.MustCompile(`^\w[\w-]*$`)

// Infer fills in the jobs where a command line leaves them to be understood, and
// returns a sentence that says so, or "". The action has no command line, so it never guesses.
func (l CommandLine) Infer(command Command) string {
	hasOtherJobs := len(l.Values["job"]) > 1 || len(l.Values["job-id"]) > 0
	mayBeID := command.Subject == JobNames && bareWord.MatchString(l.argument) && !hasOtherJobs
	switch {
	case command.FindsManifest && !l.namesJobs && l.hasFile(DefaultManifest):
		l.Values["manifest"] = []string{DefaultManifest}
		return fmt.Sprintf("No job was given, so this run uses %s.", DefaultManifest)
	case mayBeID && !l.hasFile(l.argument):
		delete(l.Values, "job")
		l.Values["job-id"] = []string{l.argument}
		return fmt.Sprintf("%q is not a file, so it is taken as the job's ID.", l.argument)
	}
	return ""
}

// refuseIDWithoutManifest is for a command that has no cluster in which to look a job's ID up.
func (l CommandLine) refuseIDWithoutManifest(command Command) result.Findings {
	hasOnlyID := len(l.Values["job-id"]) > 0 && len(l.Values["job"])+len(l.Values["manifest"]) == 0
	if !command.Offline || !hasOnlyID || !l.hasFile(DefaultManifest) {
		return nil
	}
	return badUsage("%s needs the job's file. To pick the job from %s, add --manifest %[2]s.", command.Name, DefaultManifest)
}

func (l CommandLine) hasFile(name string) bool {
	dir := withoutQuotes(strings.TrimSpace(strings.Join(l.Values["working-directory"], "")))
	info, err := os.Stat(filepath.Join(dir, name))
	return err == nil && !info.IsDir()
}
