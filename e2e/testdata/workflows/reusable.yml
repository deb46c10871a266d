name: reusable
on: workflow_dispatch
jobs:
  plan:
    uses: ./.github/workflows/plan.yml
    with:
      address: ${{ vars.NOMAD_ADDR }}
      job: e2e/testdata/canary.nomad.hcl
      var: tag=${{ vars.TAG }}
      # An old caller has no name, and passes a boolean. Were it lost, the plan would change nothing.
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
      release: shop
      promotion-environment: approval
    secrets:
      token: ${{ secrets.NOMAD_TOKEN }}
  status:
    needs: deploy
    uses: ./.github/workflows/deploy.yml
    with:
      command: status
      address: ${{ vars.NOMAD_ADDR }}
      release: shop
    secrets: inherit
  history:
    needs: deploy
    uses: ./.github/workflows/deploy.yml
    with:
      command: history
      address: ${{ vars.NOMAD_ADDR }}
      release: shop
    secrets: inherit
  rollback:
    needs: [status, history]
    uses: ./.github/workflows/deploy.yml
    with:
      command: rollback
      address: ${{ vars.NOMAD_ADDR }}
      release: shop
    secrets: inherit
  report:
    needs: [plan, deploy, status, history, rollback]
    runs-on: ubuntu-latest
    steps:
      - env:
          PLAN: ${{ needs.plan.outputs.status }} ${{ needs.plan.outputs.changed }}
          DEPLOY: ${{ needs.deploy.outputs.status }} ${{ needs.deploy.outputs.version }}
          ROLLBACK: ${{ needs.rollback.outputs.status }} ${{ needs.rollback.outputs.version }}
          DEPLOYED: ${{ needs.deploy.outputs.release }} ${{ needs.deploy.outputs.commit }}
          STATUS: ${{ needs.status.outputs.status }} ${{ needs.status.outputs.release }} ${{ needs.status.outputs.commit }}
          HISTORY: ${{ needs.history.outputs.status }} ${{ needs.history.outputs.release }}
          ROLLED_BACK: ${{ needs.rollback.outputs.release }}
        run: |
          echo "the caller saw [$PLAN] [$DEPLOY] [$ROLLBACK]"
          echo "releases: deployed [$DEPLOYED], status [$STATUS], history [$HISTORY], rolled back [$ROLLED_BACK]"
