# Builds, migrates, deploys canaries, tests them inside the cluster, and promotes them. The runner needs to reach only Nomad.
# nomad-deploy.yml says:
#
#   version: 1
#   name: shop
#   jobs:
#     migrate: {file: migrate.nomad.hcl, once: true}
#     shop: {file: shop.nomad.hcl, needs: migrate, verify-job: smoke.nomad.hcl}
name: Deploy tested canaries
on:
  push:
    branches: [main]
permissions:
  contents: read
concurrency: deploy
jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - name: Build and push
        id: build
        # Your own script, which prints the tag that it has pushed.
        run: echo "tag=$(sh build.sh)" >> "$GITHUB_OUTPUT"
      - uses: nomaddeploy/nomad-deploy@v1
        with:
          address: ${{ vars.NOMAD_ADDR }}
          token: ${{ secrets.NOMAD_TOKEN }}
          manifest: nomad-deploy.yml
          var: tag=${{ steps.build.outputs.tag }}
          promote: true
          rollback: true
