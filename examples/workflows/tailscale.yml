# Reaches a private cluster over a tailnet. The CLI runs on the runner itself,
# so MagicDNS works, as would an ssh tunnel on 127.0.0.1. In the container
# action, use the tailnet IP address with tls-server-name.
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
      - uses: tailscale/github-action@v4
        with:
          oauth-client-id: ${{ secrets.TS_OAUTH_CLIENT_ID }}
          oauth-secret: ${{ secrets.TS_OAUTH_SECRET }}
          tags: tag:ci
      - uses: nomaddeploy/nomad-deploy/cli@v1
      - env:
          NOMAD_ADDR: https://nomad:4646
          NOMAD_TLS_SERVER_NAME: server.global.nomad
          NOMAD_CACERT: ${{ vars.NOMAD_CACERT }}
          NOMAD_TOKEN: ${{ secrets.NOMAD_TOKEN }}
        # Without exec, the shell would keep a cancellation to itself.
        run: exec nomad-deploy deploy --release shop web.nomad.hcl
