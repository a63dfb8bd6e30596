name: Tests

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:
    inputs:
      comfyui:
        description: The ComfyUI branch or tag to test against
        type: string

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    steps:
      - uses: actions/checkout@v4
        with:
          path: ComfyUI-FRAP
      - uses: actions/checkout@v4
        with:
          repository: Comfy-Org/ComfyUI
          # The default is the oldest supported version: requires-comfyui in pyproject.toml.
          ref: ${{ inputs.comfyui || 'v0.3.75' }}
          path: ComfyUI
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: bash ComfyUI-FRAP/.ci/run
        env:
          COMFYUI_DIR: ${{ github.workspace }}/ComfyUI
          PIP_NO_CACHE_DIR: "1" # a second copy of torch would fill the runner's disk
