package result

// Code is the stable word for a finding, or for the reason of a status.
// docs/reasons.md explains each one.
type Code string

// What can be known before a write.
const (
	CodeInput              Code = "input"
	CodeJobFile            Code = "job-file"
	CodeManifest           Code = "manifest"
	CodeSecret             Code = "secret"
	CodeVolume             Code = "volume"
	CodeInvalidJob         Code = "invalid-job"
	CodePlaceholder        Code = "placeholder"
	CodeIgnoredField       Code = "ignored-field"
	CodeTimeZone           Code = "time-zone"
	CodeSchedule           Code = "schedule"
	CodeMaxCount           Code = "max-count"
	CodeArtifact           Code = "artifact"
	CodeArtifactLimit      Code = "artifact-limit"
	CodeArtifactLayout     Code = "artifact-layout"
	CodeArtifactInsecure   Code = "artifact-insecure"
	CodeArtifactUnverified Code = "artifact-unverified"
	CodeChecksum           Code = "checksum"
	CodeSymlinkEscape      Code = "symlink-escape"
	CodeLinkFlattened      Code = "link-flattened"
	CodeLinkFragile        Code = "link-fragile"
	CodePolicy             Code = "policy"
	CodeScript             Code = "script"
	CodeLastNode           Code = "last-node"
	CodeResourcesPreserved Code = "resources-preserved"
	CodeCountPreserved     Code = "count-preserved"
	CodeCountReset         Code = "count-reset"
	CodeOutage             Code = "outage"
	CodeMixedRollback      Code = "mixed-rollback"
	CodeRollbackReturns    Code = "rollback-returns"
	CodeFileDiffers        Code = "file-differs"
	CodeOverlap            Code = "overlap"
	CodeNomadWarning       Code = "nomad-warning"
	CodeConnection         Code = "connection"
	CodeAccessDenied       Code = "access-denied"
	CodeNotFound           Code = "not-found"
	CodeCheckIndex         Code = "check-index"
)

// What shows only once Nomad is at work.
const (
	CodeUnplaceable      Code = "unplaceable"
	CodeTaskFailed       Code = "task-failed"
	CodeUnhealthy        Code = "unhealthy"
	CodeDeploymentFailed Code = "deployment-failed"
	CodeStopped          Code = "stopped"
	CodeSuperseded       Code = "superseded"
	CodeRecovered        Code = "recovered"
	CodePartial          Code = "partial"
	CodeStillRunning     Code = "still-running"
	CodeChecksUnseen     Code = "checks-unseen"
	CodeDrainDeadline    Code = "drain-deadline"
	CodeTimeout          Code = "timeout"
	CodeCancelled        Code = "cancelled"
	CodeContactLost      Code = "contact-lost"
	CodeNomadError       Code = "nomad-error"
	CodeRolledBack       Code = "rolled-back"
	CodeNotStarted       Code = "not-started"
	CodeGitHub           Code = "github"
	CodeInternal         Code = "internal"
)
