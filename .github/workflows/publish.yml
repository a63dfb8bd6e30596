name: Publish to the Comfy registry

on:
  release:
    types: [released]

permissions:
  contents: read

jobs:
  tests:
    uses: ./.github/workflows/tests.yml

  publish:
    needs: tests
    runs-on: ubuntu-latest
    env:
      DO_NOT_TRACK: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Check pyproject.toml
        shell: python
        run: |
          import os, sys, tomllib

          with open("pyproject.toml", "rb") as file:
              settings = tomllib.load(file)
          project, tag = settings["project"], os.environ["GITHUB_REF_NAME"]
          if "PublisherId" not in settings["tool"]["comfy"] or "Repository" not in project.get("urls", {}):
              sys.exit("Fill in PublisherId and Repository first: see docs/releasing.md.")
          if tag != f"v{project['version']}":
              sys.exit(f"The tag is {tag}, but the version is {project['version']}.")
      - run: pip install comfy-cli==1.23.0
      - run: comfy --skip-prompt node publish --token "$TOKEN"
        env:
          TOKEN: ${{ secrets.REGISTRY_ACCESS_TOKEN }}
          COMFY_NODE_CHANGELOG: ${{ github.event.release.body }}
