# The least policy to deploy a release that is named shop. For jobs in another namespace than the run's, see namespaces.hcl.
namespace "default" {
  capabilities = ["submit-job", "read-job", "read-logs"]

  variables {
    path "nomad-deploy/shop/*" {
      capabilities = ["read", "write", "destroy", "list"]
    }
    # Which names have a job, so that one never prunes another's.
    path "nomad-deploy/~owners/*" {
      capabilities = ["read", "write", "destroy"]
    }
  }
}
