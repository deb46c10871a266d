# Deploys a manifest to staging, and then to production.
name: Release
on:
  push:
    branches: [main]
permissions:
  contents: read
  id-token: write
jobs:
  staging:
    uses: nomaddeploy/nomad-deploy/.github/workflows/deploy.yml@v1
    with:
      address: ${{ vars.STAGING_NOMAD_ADDR }}
      manifest: nomad-deploy.yml
      environment: staging
    secrets:
      token: ${{ secrets.STAGING_NOMAD_TOKEN }}
      secret-values: '{"DATABASE_URL": ${{ toJSON(secrets.STAGING_DATABASE_URL) }}}'
  production:
    needs: staging
    uses: nomaddeploy/nomad-deploy/.github/workflows/deploy.yml@v1
    with:
      manifest: nomad-deploy.yml
      environment: production
    secrets:
      secret-values: '{"DATABASE_URL": ${{ toJSON(secrets.DATABASE_URL) }}}'
