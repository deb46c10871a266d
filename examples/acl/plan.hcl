# The least policy for plan, on Nomad 1.11.2 or later. It cannot deploy.
# An older Nomad has no plan-job, and plans only with submit-job.
namespace "default" {
  # Add host-volume-read or csi-read-volume for a manifest that has volumes.
  capabilities = ["plan-job", "read-job"]

  # For a release that is named shop. A run with no name needs no variables.
  variables {
    path "nomad-deploy/shop/*" {
      capabilities = ["read"]
    }
    path "nomad-deploy/~owners/*" {
      capabilities = ["read"]
    }
  }
}
