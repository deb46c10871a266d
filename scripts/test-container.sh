#!/usr/bin/env bash
# Builds the image, then runs the tests that need Docker, act, or the programs around Nomad.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=scripts/engine.sh
. scripts/engine.sh

start_engine
build_image
RUNNER_IMAGE=$runner_image go test -count=1 -tags container -parallel 8 -timeout 20m -run '^Test(Container|Stack)' "$@" ./e2e
