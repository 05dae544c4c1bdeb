name: Test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

jobs:
  all:
    name: Every check, on the oldest Node
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
          # The upgrade test builds the last release from the history.
          fetch-depth: 0
      - uses: actions/setup-node@v5
        with:
          node-version: "20.19"
          cache: npm
      # The test cluster needs root. Its programs come from conda-forge, through the runner's own conda.
      - run: sudo env "PATH=$PATH:$CONDA/condabin" "HOME=$HOME" CI=true .ci/run
      # So that the cache can be saved.
      - run: sudo chown -R "$USER" "$HOME/.npm"

  image:
    name: The image, and unit tests on its Node
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: actions/setup-node@v5
        with:
          node-version: "24"
          cache: npm
      - run: npm ci && npm test
      - run: docker build --tag nearhop .
      - run: >-
          docker run --rm --read-only --network none --cap-drop ALL --volume "$PWD/examples:/examples:ro"
          nearhop audit -f /examples/own-node --fail-on none
