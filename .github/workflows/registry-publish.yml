name: "Registry: publish"

on:
  push:
    branches: ["main"]
  schedule:
    - cron: "17 4 * * 1" # renews the manifests; keep it well inside manifest_valid_days
  workflow_dispatch:
    inputs:
      first:
        description: This is the first release, so create the branch registry-releases
        type: boolean
        default: false

permissions: {}

concurrency:
  group: registry-publish
  cancel-in-progress: false

env:
  REGISTRY: "registry"

jobs:
  publish:
    if: ${{ github.ref == 'refs/heads/main' }}
    runs-on: ubuntu-latest
    timeout-minutes: 15
    # Keep the secret in this environment, and allow only the default branch to use it.
    environment: registry-release
    permissions:
      contents: write # to push the branch registry-releases
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.13"
      - name: Install
        env:
          SOURCE: "git+file://${{ github.workspace }}"
        run: pip install --quiet "${SOURCE:?set the repository variable REGISTRY_COMPILER_URL}"
      - name: Publish
        if: ${{ hashFiles('registry/keys/*.pub') != '' }} # nothing is released until a key is committed
        env:
          REGISTRY_SIGNING_KEY: ${{ secrets.REGISTRY_SIGNING_KEY }}
          FIRST: ${{ inputs.first && 'yes' || '' }}
        run: registry-compiler publish --registry "$REGISTRY" --key env:REGISTRY_SIGNING_KEY ${FIRST:+--first}
