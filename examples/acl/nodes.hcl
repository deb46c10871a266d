# The least policy for cordon, uncordon and drain. wait-nodes needs only to read nodes.
node {
  policy = "write"
}

# A drain judges the jobs that it moves, in whichever namespace they are.
namespace "*" {
  capabilities = ["read-job", "read-logs"]
}
