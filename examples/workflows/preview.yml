# Gives each pull request its own copy of the release, and removes it on close.
# The manifest names the release, and each copy has a record of its own.
name: Preview
on:
  pull_request:
    types: [opened, reopened, synchronize, closed]
permissions:
  contents: read
  pull-requests: write
concurrency: preview-${{ github.event.number }}
jobs:
  preview:
    # Forks and Dependabot get no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository && github.actor != 'dependabot[bot]'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: nomaddeploy/nomad-deploy@v1
        with:
          command: ${{ github.event.action == 'closed' && 'stop' || 'deploy' }}
          address: ${{ vars.NOMAD_ADDR }}
          token: ${{ secrets.NOMAD_TOKEN }}
          manifest: nomad-deploy.yml
          environment: staging
          id-suffix: -pr-${{ github.event.number }}
          show-templates: true
          comment: true
        env:
          DEPLOY_SECRET_DATABASE_URL: ${{ secrets.PREVIEW_DATABASE_URL }}
