name: reusable
on: workflow_dispatch
jobs:
  plan:
    uses: ./.github/workflows/plan.yml
    with:
      address: ${{ vars.NOMAD_ADDR }}
      job: e2e/testdata/canary.nomad.hcl
      var: tag=${{ vars.TAG }}
      preserve-resources: false
    secrets:
      token: ${{ secrets.NOMAD_TOKEN }}
  deploy:
    needs: plan
    uses: ./.github/workflows/deploy.yml
    with:
      address: ${{ vars.NOMAD_ADDR }}
      job: e2e/testdata/canary.nomad.hcl
      var: tag=${{ vars.TAG }}
      check-index: ${{ needs.plan.outputs.check-index }}
      preserve-resources: false
    secrets:
      token: ${{ secrets.NOMAD_TOKEN }}
  rollback:
    needs: deploy
    uses: ./.github/workflows/deploy.yml
    with:
      command: rollback
      job-id: canary
      check-index: ${{ needs.deploy.outputs.guard }}
    secrets: inherit
  report:
    needs: [plan, deploy, rollback]
    runs-on: ubuntu-latest
    steps:
      - env:
          PLAN: ${{ needs.plan.outputs.status }} ${{ needs.plan.outputs.changed }}
          DEPLOY: ${{ needs.deploy.outputs.status }} ${{ needs.deploy.outputs.version }}
          ROLLBACK: ${{ needs.rollback.outputs.status }} ${{ needs.rollback.outputs.version }}
        run: echo "the caller saw [$PLAN] [$DEPLOY] [$ROLLBACK]"
