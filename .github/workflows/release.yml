name: Release
on:
  workflow_dispatch:
    inputs:
      version:
        description: The new version, such as v1.2.3
        required: true
concurrency: release
permissions:
  contents: write
  packages: write
  id-token: write
  attestations: write
jobs:
  release:
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    env:
      VERSION: ${{ inputs.version }}
      IMAGE: ghcr.io/${{ github.repository }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - name: Refuse a version that exists
        run: test -z "$(git tag --list "$VERSION")"
      # It installs what the image lacks, with the image's own conda and sudo.
      - run: exec .ci/run
      - run: scripts/release/build.sh "$VERSION"
      - id: image
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          scripts/release/image.sh "$VERSION" "$IMAGE"
          echo "digest=$(cut -d@ -f2 dist/image.txt)" >>"$GITHUB_OUTPUT"
      - uses: actions/attest-build-provenance@v3
        with:
          subject-checksums: dist/checksums.txt
      - uses: actions/attest-build-provenance@v3
        with:
          subject-name: ${{ env.IMAGE }}
          subject-digest: ${{ steps.image.outputs.digest }}
          push-to-registry: true
      # The workflow's own token may not push a commit that changes workflows.
      - name: Tag and publish
        env:
          GH_TOKEN: ${{ secrets.RELEASE_TOKEN }}
        run: |
          git config user.name 'github-actions[bot]'
          git config user.email '41898282+github-actions[bot]@users.noreply.github.com'
          git config --unset-all http.https://github.com/.extraheader
          gh auth setup-git
          scripts/release/tag.sh "$VERSION"
          git push origin "refs/tags/$VERSION"
          gh release create "$VERSION" --verify-tag --generate-notes dist/*.tar.gz dist/*.cdx.json dist/checksums.txt dist/image.txt
          git push --force origin "refs/tags/${VERSION%%.*}"
