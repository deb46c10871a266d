# Deploys with no stored Nomad token. docs/access.md has the cluster's side.
name: Deploy
on:
  push:
    branches: [main]
permissions:
  contents: read
  id-token: write
concurrency: deploy
jobs:
  deploy:
    runs-on: ubuntu-latest
    environment:
      name: production
      url: ${{ steps.deploy.outputs.url }}
    steps:
      - uses: actions/checkout@v5
      - id: deploy
        uses: nomaddeploy/nomad-deploy@v1
        with:
          address: https://nomad.example.com:4646
          auth-method: github
          oidc-audience: nomad
          release: shop
          job: web.nomad.hcl
          image: ghcr.io/acme/web:${{ github.sha }}
