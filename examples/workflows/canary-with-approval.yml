# The job has `update { canary = 1 }`. The canaries start at once. They are
# promoted when a required reviewer of the environment "production" approves,
# unless someone has changed the job in the meantime.
# That environment must have required reviewers, or GitHub approves at once. On a plan
# that has none, remove promotion-environment, and promote as docs/github.md says.
name: Deploy
on:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  deploy:
    uses: nomaddeploy/nomad-deploy/.github/workflows/deploy.yml@v1
    with:
      address: ${{ vars.NOMAD_ADDR }}
      release: shop
      job: web.nomad.hcl
      image: ghcr.io/acme/web:${{ github.sha }}
      rollback: true
      github-environment: canary
      promotion-environment: production
    secrets:
      # Store it in both environments. Each job gets the value of its own.
      NOMAD_TOKEN: ${{ secrets.NOMAD_TOKEN }}
