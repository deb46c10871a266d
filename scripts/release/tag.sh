#!/usr/bin/env bash
# Usage, after image.sh: tag.sh VERSION
#
# Makes a commit on top of HEAD, on no branch, in which the action names the
# image by digest, the workflows name this version, and the installer has the
# checksums. It tags that as VERSION and moves the major tag. It pushes nothing.
set -euo pipefail
cd "$(dirname "$0")/../.."
version=$1
image=$(cat dist/image.txt)
[[ $image = *@sha256:* ]] || { echo "dist/image.txt has no digest. Run image.sh first." >&2; exit 2; }

work=$(mktemp -d)
git worktree add -q --detach "$work" HEAD
trap 'git worktree remove --force "$work"' EXIT
cp dist/checksums.txt "$work/cli/checksums.txt"
echo "$version" >"$work/cli/version.txt"
sed -i "s,^  image: Dockerfile$,  image: docker://$image," "$work/action.yml"
sed -i "s,\(uses: nomaddeploy/nomad-deploy\)@.*,\1@$version," "$work"/.github/workflows/{plan,deploy}.yml
git -C "$work" add -A
git -C "$work" commit -q -m "Release $version"
git -C "$work" tag "$version"
git -C "$work" tag -f "${version%%.*}" >/dev/null
