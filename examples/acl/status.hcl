# The least policy for status and history of a release that is named shop. It can change nothing.
namespace "default" {
  # Add read-logs to see the logs of a task that is failing.
  # For a system job, add plan-job (from Nomad 1.11.2). Only a plan shows that it lacks a node.
  capabilities = ["read-job"]

  variables {
    path "nomad-deploy/shop/*" {
      capabilities = ["read"]
    }
  }
}
