# Comments on each pull request with what a deploy would change.
# The token has the policy examples/acl/plan.hcl, and cannot deploy.
# Forks and Dependabot get no secrets, so their pull requests are only checked.
name: Plan
on: pull_request
permissions:
  contents: read
  pull-requests: write
jobs:
  plan:
    uses: nomaddeploy/nomad-deploy/.github/workflows/plan.yml@v1
    with:
      address: ${{ vars.NOMAD_ADDR }}
      release: shop
      job: jobs/*.nomad.hcl
      show-templates: true
    secrets:
      NOMAD_PLAN_TOKEN: ${{ secrets.NOMAD_PLAN_TOKEN }}
