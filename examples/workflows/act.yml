# Runs on GitHub, and on your machine against a local agent:
#   act workflow_dispatch --var NOMAD_ADDR=http://127.0.0.1:4646 -s NOMAD_TOKEN
# act has no OIDC, so it needs the token. On GitHub that secret is unset, and
# auth-method applies. act shares the host's network, so 127.0.0.1 works only there.
name: Deploy
on: workflow_dispatch
permissions:
  contents: read
  id-token: write
jobs:
  deploy:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: nomaddeploy/nomad-deploy@v1
        with:
          address: ${{ vars.NOMAD_ADDR }}
          token: ${{ secrets.NOMAD_TOKEN }}
          auth-method: github
          oidc-audience: nomad
          release: shop
          job: web.nomad.hcl
