#!/usr/bin/env bash
# Runs the benchmarks that are named, or all of them.
set -euo pipefail
cd "$(dirname "$0")/.."
if [ $# = 0 ] || [[ " $* " = *" image "* ]]; then
  # shellcheck source=scripts/engine.sh
  . scripts/engine.sh
  start_engine
  build_image >/dev/null
fi
go run ./tools/bench bin/nomad-deploy "$@"
