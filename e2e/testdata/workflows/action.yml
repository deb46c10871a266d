name: action
on: workflow_dispatch
jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - id: deploy
        uses: ./
        with:
          address: ${{ vars.NOMAD_ADDR }}
          token: ${{ secrets.NOMAD_TOKEN }}
          job: examples/jobs/web.nomad.hcl
          max-failures: 0
          var: |
            artifact=${{ vars.ARTIFACT }}
            checksum=${{ vars.CHECKSUM }}
      - if: always()
        env:
          STATUS: ${{ steps.deploy.outputs.status }}
          VERSION: ${{ steps.deploy.outputs.version }}
          DEPLOYMENT: ${{ steps.deploy.outputs.deployment-id }}
          REASON: ${{ fromJSON(steps.deploy.outputs.result).reason }}
        run: echo "later step saw [$STATUS] [$VERSION] [$REASON] [$DEPLOYMENT]"
