# Run it once machines with a new image are starting. Their clients set meta.image.
name: Replace nodes
on:
  workflow_dispatch:
    inputs:
      old: {description: The image to retire, required: true}
      new: {description: The image that replaces it, required: true}
concurrency: nodes
jobs:
  replace:
    runs-on: ubuntu-latest
    env:
      NOMAD_ADDR: ${{ vars.NOMAD_ADDR }}
      NOMAD_TOKEN: ${{ secrets.NOMAD_TOKEN }}
    steps:
      - uses: nomaddeploy/nomad-deploy@v1
        with:
          command: wait-nodes
          node: meta.image=${{ inputs.new }}
          min-nodes: 3
      - id: drain
        uses: nomaddeploy/nomad-deploy@v1
        with:
          command: drain
          node: meta.image=${{ inputs.old }}
      - env:
          NODES: ${{ steps.drain.outputs.nodes }}
        run: jq -r '.[].name + " can be shut down"' <<<"$NODES"
