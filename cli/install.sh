#!/usr/bin/env bash
# Installs the CLI into INTO, after verifying its checksum. In a release, the
# version and the checksums stand beside this file, so the action's ref pins
# them. For another VERSION, they come from where the archive does.
set -euo pipefail
here=$(dirname "$0")
fail() { echo "nomad-deploy was not installed: $*" >&2; exit 1; }

own=$(cat "$here/version.txt" 2>/dev/null || true)
version=${VERSION:-$own}
[[ $version =~ ^v[0-9]+\.[0-9]+\.[0-9]+$ ]] || fail "set version to a release such as v1.2.3, or use the action at a release's tag."
from=${FROM:-https://github.com/nomaddeploy/nomad-deploy/releases/download/$version}

case ${RUNNER_OS:-$(uname -s)} in
  Linux) os=linux ;;
  macOS | Darwin) os=darwin ;;
  Windows | MINGW* | MSYS*) os=windows ;;
  *) fail "there are builds for Linux, macOS and Windows only." ;;
esac
case ${RUNNER_ARCH:-$(uname -m)} in
  X64 | x86_64) arch=amd64 ;;
  ARM64 | arm64 | aarch64) arch=arm64 ;;
  *) fail "there are builds for amd64 and arm64 only." ;;
esac

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
fetch() { curl -fsSL --retry 3 -o "$work/$1" "$from/$1" || fail "$1 of $version cannot be downloaded. Check the version."; }
archive=nomad-deploy_${os}_$arch.tar.gz
fetch "$archive"
if [ "$version" = "$own" ]; then cp "$here/checksums.txt" "$work"; else fetch checksums.txt; fi

want=$(awk -v name="$archive" '{ sub(/\r$/, "") } $2 == name { print $1 }' "$work/checksums.txt")
if command -v sha256sum >/dev/null; then got=$(sha256sum <"$work/$archive"); else got=$(shasum -a 256 <"$work/$archive"); fi
[ "${got%% *}" = "$want" ] || fail "the checksum of $archive is ${got%% *}, but the release lists ${want:-none}."

mkdir -p "$INTO"
(cd "$INTO" && tar -xzf - <"$work/$archive")
"$INTO/nomad-deploy" --version
[ -z "${GITHUB_PATH:-}" ] || echo "$INTO" >>"$GITHUB_PATH"
