package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"

	"github.com/nomaddeploy/nomad-deploy/internal/input/config"
)

// bareWord has no extension, folder or glob, so it does not look like a file.
var bareWord = regexp.MustCompile(`^\w[\w-]*$`)

// Infer fills in the jobs where a command line leaves them to be understood, and
// returns a sentence that says so, or "". The action has no command line, so it never guesses.
func (l Line) Infer(command config.Command) string {
	hasOtherJobs := len(l.Values["job"]) > 1 || len(l.Values["job-id"]) > 0
	mayBeID := command.Subject == config.JobNames && bareWord.MatchString(l.argument) && !hasOtherJobs
	switch {
	case command.FindsManifest && !l.namesJobs && l.hasFile(config.DefaultManifest):
		l.Values["manifest"] = []string{config.DefaultManifest}
		return fmt.Sprintf("No job was given, so this run uses %s.", config.DefaultManifest)
	case mayBeID && !l.hasFile(l.argument):
		delete(l.Values, "job")
		l.Values["job-id"] = []string{l.argument}
		return fmt.Sprintf("%q is not a file, so it is taken as the job's ID.", l.argument)
	}
	return ""
}

// refuseIDWithoutManifest is for a command that has no cluster in which to look a job's ID up.
func (l Line) refuseIDWithoutManifest(command config.Command) error {
	hasOnlyID := len(l.Values["job-id"]) > 0 && len(l.Values["job"])+len(l.Values["manifest"]) == 0
	if !command.Offline || !hasOnlyID || !l.hasFile(config.DefaultManifest) {
		return nil
	}
	return fmt.Errorf("%s needs the job's file. To pick the job from %s, add --manifest %[2]s.", command.Name, config.DefaultManifest)
}

func (l Line) hasFile(name string) bool {
	info, err := os.Stat(filepath.Join(l.Values.Dir(), name))
	return err == nil && !info.IsDir()
}
