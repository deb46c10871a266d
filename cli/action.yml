name: nomad-deploy CLI
description: Install and verify the nomad-deploy CLI, for tunnels and for runners that are not Linux.
inputs:
  version:
    description: "A release, such as `v1.2.3`. Unset: the one that this action is used at."
  download-url:
    description: "A mirror of that release's files."
runs:
  using: composite
  steps:
    - shell: bash
      env:
        VERSION: ${{ inputs.version }}
        FROM: ${{ inputs.download-url }}
      run: INTO="$RUNNER_TEMP/nomad-deploy" bash "$GITHUB_ACTION_PATH/install.sh"
