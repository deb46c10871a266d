# Promotes canaries only if they serve their page, and few of their answers are errors.
# The job has `canary = 1` and no auto_promote, and its metrics carry the allocation's ID.
name: Deploy
on:
  push:
    branches: [main]
permissions:
  contents: read
concurrency: deploy
jobs:
  deploy:
    # The runner must reach Prometheus, and for the probe the nodes too.
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v5
      - uses: nomaddeploy/nomad-deploy@v1
        with:
          address: ${{ vars.NOMAD_ADDR }}
          token: ${{ secrets.NOMAD_TOKEN }}
          release: shop
          job: shop.nomad.hcl
          promote: true
          rollback: true
          verify-url: http://${endpoint.http}/health
          prometheus-address: ${{ vars.PROMETHEUS_ADDR }}
          verify-query: |
            sum(rate(http_requests_total{alloc_id=~"${allocations}",code="500"}[1m])) / sum(rate(http_requests_total{alloc_id=~"${allocations}"}[1m])) < 0.01
          verify-timeout: 3m
          verify-for: 5m
