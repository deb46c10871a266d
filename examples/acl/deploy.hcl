# The least policy for plan, deploy, promote, rollback and stop, with no name.
# A named release needs named.hcl.
# Add "dispatch-job" to dispatch parameterized jobs.
namespace "default" {
  capabilities = ["submit-job", "read-job", "read-logs"]
}
