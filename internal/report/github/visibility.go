package github

import (
	"encoding/json"
	"os"
)

// LogIsPublic reports whether the event says that anyone can read the repository, and so the run's log and summary.
func (r *Runner) LogIsPublic() bool {
	var event struct {
		Repository struct {
			Private    *bool
			Visibility string
		}
	}
	data, _ := os.ReadFile(r.env["GITHUB_EVENT_PATH"])
	_ = json.Unmarshal(data, &event) // act's own events have no repository, and its log stays on the machine.
	repository := event.Repository
	return repository.Visibility == "public" || repository.Private != nil && !*repository.Private
}
