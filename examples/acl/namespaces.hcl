# The least policy to deploy a release that is named shop, whose record is in default and whose jobs are in payments.
namespace "default" {
  variables {
    path "nomad-deploy/shop/*" {
      capabilities = ["read", "write", "destroy", "list"]
    }
    path "nomad-deploy/~owners/*" {
      capabilities = ["read", "write", "destroy"]
    }
  }
}

namespace "payments" {
  capabilities = ["submit-job", "read-job", "read-logs"]

  # The jobs' old specs, and which once jobs have run. A token for plan or status needs only "read".
  variables {
    path "nomad-deploy/shop/*" {
      capabilities = ["read", "write", "destroy", "list"]
    }
  }
}
