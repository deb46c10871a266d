# The least policy for examples/release.
namespace "default" {
  capabilities = ["submit-job", "read-job", "read-logs", "host-volume-read", "host-volume-create"]

  variables {
    path "nomad/jobs/migrate" {
      capabilities = ["read", "write", "destroy"]
    }
    path "nomad/jobs/api" {
      capabilities = ["read", "write", "destroy"]
    }
    path "nomad-deploy/shop/*" {
      capabilities = ["read", "write", "destroy", "list"]
    }
    path "nomad-deploy/~owners/*" {
      capabilities = ["read", "write", "destroy"]
    }
  }
}

host_volume "uploads" {
  policy = "write"
}
