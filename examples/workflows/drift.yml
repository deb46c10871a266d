# Is red if a job of the release is unhealthy, or was edited, stopped or purged by hand.
# The token has the policy examples/acl/status.hcl, and can change nothing.
name: Drift
on:
  schedule:
    - cron: "17 4 * * *"
  workflow_dispatch:
permissions: {}
jobs:
  status:
    runs-on: ubuntu-latest
    steps:
      # The record has the jobs, so there is nothing to check out.
      - uses: nomaddeploy/nomad-deploy@v1
        with:
          command: status
          address: ${{ vars.NOMAD_ADDR }}
          token: ${{ secrets.NOMAD_STATUS_TOKEN }}
          # If the deploy has an environment or a namespace, give the same here.
          release: shop
          show-templates: true
