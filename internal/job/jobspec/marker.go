package jobspec

// RolloutMarker is the job meta key with which we force a new version. A change of
// job meta replaces every allocation, so later deploys carry the value forward.
// Users' clusters hold this key: never rename it.
const RolloutMarker = "nomad_deploy_rollout"
