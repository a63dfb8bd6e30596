name: Weekly tests against ComfyUI's master

on:
  schedule:
    - cron: "17 5 * * 1"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  master:
    uses: ./.github/workflows/tests.yml
    with:
      comfyui: master
