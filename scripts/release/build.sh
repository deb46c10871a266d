#!/usr/bin/env bash
# Usage: build.sh VERSION
#
# Builds the CLI for every platform into dist/, each with its SBOM, and lists
# their checksums. PLATFORMS may name fewer.
set -euo pipefail
cd "$(dirname "$0")/../.."
version=$1
[[ $version =~ ^v[0-9]+\.[0-9]+\.[0-9]+$ ]] || { echo "The version $version is not like v1.2.3." >&2; exit 2; }

rm -rf dist
mkdir -p dist/work
GOBIN=$PWD/dist/work go install github.com/CycloneDX/cyclonedx-gomod/cmd/cyclonedx-gomod@v1.10.0
for platform in ${PLATFORMS:-linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64}; do
  name=nomad-deploy_${platform/\//_}
  program=nomad-deploy
  [[ $platform = windows/* ]] && program+=.exe
  mkdir "dist/work/$name"
  CGO_ENABLED=0 GOOS=${platform%/*} GOARCH=${platform#*/} \
    go build -trimpath -tags disable_grpc_modules -ldflags "-s -w -X main.version=$version" -o "dist/work/$name/$program" ./entrypoint/nomad-deploy
  cp LICENSE "dist/work/$name"
  tar -C "dist/work/$name" --owner=0 --group=0 --mtime="@$(git log -1 --format=%ct)" -czf "dist/$name.tar.gz" "$program" LICENSE
  dist/work/cyclonedx-gomod bin -json -std -version "$version" -output "dist/$name.cdx.json" "dist/work/$name/$program"
done
(cd dist && sha256sum -- *.tar.gz *.cdx.json >checksums.txt)
