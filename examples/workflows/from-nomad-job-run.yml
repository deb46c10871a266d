# Replaces a step that installs Nomad and runs:
#   nomad job run -var tag=$GITHUB_SHA -var-file prod.vars web.nomad.hcl
name: Deploy
on:
  push:
    branches: [main]
concurrency: deploy
jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - id: deploy
        uses: nomaddeploy/nomad-deploy@v1
        with:
          address: ${{ vars.NOMAD_ADDR }}
          token: ${{ secrets.NOMAD_TOKEN }}
          release: shop
          job: web.nomad.hcl
          var: tag=${{ github.sha }}
          var-file: prod.vars
          # `nomad job run` applies the file's resources. Remove this to keep those that were tuned from outside.
          preserve-resources: false
      - env:
          VERSION: ${{ steps.deploy.outputs.version }}
        run: echo "Version $VERSION is running."
