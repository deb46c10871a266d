# The least policy for plan, on Nomad 1.11.2 or later. It cannot deploy.
# An older Nomad has no plan-job, and plans only with submit-job.
namespace "default" {
  capabilities = ["plan-job", "read-job"]
}
