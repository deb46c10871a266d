package result

import "time"

// Release is one release of a name.
type Release struct {
	Number int       `json:"number"`
	Status Status    `json:"status"`
	Time   time.Time `json:"time"`
	Actor  string    `json:"actor"`
	Commit string    `json:"commit"`
	URL    string    `json:"url"`
	// Restores is the release that a rollback went back to.
	Restores int           `json:"restores,omitempty"`
	Jobs     []ReleasedJob `json:"jobs"`
	// Removed has the IDs of the jobs that the release before had, and this one lacks.
	Removed []string `json:"removed,omitempty"`
}

// ReleasedJob is one job of a Release.
type ReleasedJob struct {
	ID        string   `json:"id"`
	Namespace string   `json:"namespace"`
	Version   uint64   `json:"version"`
	Images    []string `json:"images,omitempty"`
	// Changed is true if the job differs from that of the release before.
	Changed bool `json:"changed"`
	// Reason says why the release's run did not pass for this job.
	Reason Code `json:"reason,omitempty"`
}
