# The least policy for status and history of a release that is named shop. It can change nothing.
namespace "default" {
  # Add read-logs to see the logs of a task that is failing.
  capabilities = ["read-job"]

  variables {
    path "nomad-deploy/shop/*" {
      capabilities = ["read"]
    }
  }
}
