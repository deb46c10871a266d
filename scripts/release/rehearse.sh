#!/usr/bin/env bash
# Runs the release's scripts on a clone of HEAD, with a registry on loopback,
# and tries what they made. The files are left in dist/.
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=scripts/engine.sh
. scripts/engine.sh
start_engine

version=v0.0.0 registry=127.0.0.1:${REGISTRY_PORT:-15000}
clone=$(mktemp -d)
git clone -q . "$clone"
GOBIN=$clone/bin go install github.com/google/go-containerregistry/cmd/crane@v0.22.1
"$clone/bin/crane" registry serve --address "$registry" 2>/dev/null &
registry_pid=$!
trap 'kill "$registry_pid"; rm -rf "$clone"; [ -z "$engine_pid" ] || stop_engine' EXIT

git -C "$clone" config user.name rehearsal
git -C "$clone" config user.email rehearsal@example.com
"$clone/scripts/release/build.sh" $version
"$clone/scripts/release/image.sh" $version "$registry/nomad-deploy"
"$clone/scripts/release/tag.sh" $version
git -C "$clone" checkout -q $version

image=$(sed -n 's,^  image: docker://,,p' "$clone/action.yml")
"$clone/bin/crane" manifest "$image" | grep -o '"architecture": *"[a-z0-9]*"'
test "$(docker run --rm --network none "$image" --version)" = "nomad-deploy $version"
docker run --rm --network none --entrypoint git "$image" --version
FROM=file://$clone/dist INTO=$clone/installed "$clone/cli/install.sh"
rm -rf dist "$clone/dist/work"
mv "$clone/dist" dist
ls -l dist
