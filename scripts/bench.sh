#!/usr/bin/env bash
# Runs the benchmarks that are named, or all of them.
set -euo pipefail
cd "$(dirname "$0")/.."
go run ./tools/bench bin/nomad-deploy "$@"
