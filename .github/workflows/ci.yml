name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

jobs:
  ci:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    container:
      # The steps install Debian 12's packages by name.
      image: rust:1.95-bookworm
      # An init reaps the servers that tests stop. Chromium needs the shared memory.
      options: --init --shm-size=1g
    env:
      RINGWAY_CI_TOOLS: /opt/ringway-ci
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Install Python, Java and Rust's linters
        run: |
          apt-get update -qq
          apt-get install -y -qq --no-install-recommends python3-pip python3-venv openjdk-17-jdk-headless
          rustup component add clippy rustfmt
          # The checkout belongs to the runner's user, and the container runs as root.
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
        with:
          micromamba-binary-path: /usr/local/bin/micromamba
          init-shell: none
      - uses: actions/cache@v4
        with:
          path: |
            /usr/local/cargo/registry
            ${{ env.RINGWAY_CI_TOOLS }}
            target
          key: ci-${{ hashFiles('Cargo.lock', '.ci/**') }}
          restore-keys: ci-
      - run: .ci/run
