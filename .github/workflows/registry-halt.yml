name: "Registry: halt"

on:
  workflow_dispatch:
    inputs:
      tool:
        description: The tool's technical name
        required: true
      operation:
        description: One operation, or empty for all
      environment:
        description: One environment, or empty for all
      reason:
        description: Why
        required: true
      lift:
        description: Lift the halt that has these names
        type: boolean
        default: false

permissions: {}

env:
  KEY: env:REGISTRY_SIGNING_KEY # or cmd:COMMAND, for a key that stays in a KMS
  REGISTRY: "registry"
  # Where registry-compiler comes from. To upgrade it, change this in each registry-*.yml.
  SOURCE: "git+file://${{ github.workspace }}"
  # Git takes its password from the GIT_TOKEN of the step that runs it, so no token is kept on disk.
  GIT_CONFIG_COUNT: "1"
  GIT_CONFIG_KEY_0: credential.helper
  GIT_CONFIG_VALUE_0: '!f() { echo username=x-access-token; echo "password=$GIT_TOKEN"; }; f'

jobs:
  # It is in no concurrency group, so that it never waits and is never displaced. It races safely with publishing.
  halt:
    runs-on: ubuntu-latest
    timeout-minutes: 15
    environment: registry-release
    permissions:
      contents: write # to push the branch registry-releases
    steps:
      - uses: actions/checkout@08c6903cd8c0fde910a37f88322edcfb5dd907a8 # v5.0.0
        with:
          ref: "main"
          persist-credentials: false
      - uses: actions/setup-python@e797f83bcb11b83ae66e0230d6156d7c80228e7c # v6.0.0
        with:
          python-version: "3.13"
      - name: Install
        env:
          # Only for a private compiler repository. Pull requests use it too, so it should read nothing else.
          GIT_TOKEN: ${{ secrets.REGISTRY_COMPILER_TOKEN }} # zizmor: ignore[secrets-outside-env]
        # Every dependency is a wheel whose version and hash the compiler's uv.lock names, and nothing is built.
        run: |
          url=${SOURCE:?write the git URL of registry-compiler as SOURCE in this workflow} ref=HEAD folder=.
          if [[ $url =~ [#\&]subdirectory=([^\&]+) ]]; then folder=${BASH_REMATCH[1]}; fi
          url=${url%%#*}
          if [[ $url =~ ^([^/]+//[^/]*/[^@]*)@(.+)$ ]]; then url=${BASH_REMATCH[1]} ref=${BASH_REMATCH[2]}; fi
          git clone --quiet --no-checkout "${url#git+}" "$RUNNER_TEMP/compiler"
          cd "$RUNNER_TEMP/compiler"
          git checkout --quiet "$ref"
          cd "$folder"
          python -m pip install --quiet uv==0.13.15
          python -m uv sync --quiet --frozen --no-dev --no-install-project --no-build --python "$(command -v python)"
          mkdir "$RUNNER_TEMP/bin"
          printf '#!/bin/bash\nPYTHONPATH=%q exec %q -P -m registry_compiler "$@"\n' "$PWD/src" "$PWD/.venv/bin/python" \
            > "$RUNNER_TEMP/bin/registry-compiler"
          chmod +x "$RUNNER_TEMP/bin/registry-compiler"
          echo "$RUNNER_TEMP/bin" >> "$GITHUB_PATH"
      - name: Halt
        env:
          GIT_TOKEN: ${{ github.token }}
          REGISTRY_SIGNING_KEY: ${{ secrets.REGISTRY_SIGNING_KEY }}
          TOOL: ${{ inputs.tool }}
          OPERATION: ${{ inputs.operation }}
          ENVIRONMENT: ${{ inputs.environment }}
          REASON: ${{ inputs.reason }}
          LIFT: ${{ inputs.lift && 'yes' || '' }}
        run: |
          registry-compiler halt --registry "$REGISTRY" --key "$KEY" --reason="$REASON" ${LIFT:+--lift} \
            ${ENVIRONMENT:+--env="$ENVIRONMENT"} -- "$TOOL" ${OPERATION:+"$OPERATION"}
