name: CI
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
jobs:
  ci:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
        with:
          # A test builds the first release from the history.
          fetch-depth: 0
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - uses: actions/cache@v5
        with:
          path: ~/.cache/nomad-deploy
          key: tools-${{ hashFiles('.ci/run', 'test/nomadtest/install.go') }}
      # It installs what the image lacks, with the image's own conda and sudo.
      - run: exec .ci/run
