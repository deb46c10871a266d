# Comments on each pull request with what a deploy would change.
# A fork gets no secrets, so its pull request is only checked.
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
      job: jobs/*.nomad.hcl
    secrets:
      token: ${{ secrets.NOMAD_TOKEN }}
