name: CI

on:
  push:
    branches: [main]
    tags: ['v*']
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        node: [20, 22, 24, 26]
        runner: [ubuntu-24.04]
        include:
          - { node: 24, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: ${{ matrix.node }}
          cache: npm
      - run: npm test

  # Lint, the native tests and the extended tests too. Debian has Chromium as an ordinary package.
  everything:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    container:
      image: node:20-bookworm
      # The tests need an init that reaps orphans, and mount a small disk in order to fill it.
      options: --init --privileged
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: apt-get update && apt-get install -y cmake
      - run: .ci/run

  prebuild:
    strategy:
      matrix:
        include:
          - { arch: x64, runner: ubuntu-24.04 }
          - { arch: arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 20
          cache: npm
      - uses: mamba-org/setup-micromamba@v2
      - run: npm ci --ignore-scripts
      - run: scripts/build-portable.sh
      - run: npm run test:short
      - uses: actions/upload-artifact@v4
        with:
          name: linux-${{ matrix.arch }}
          path: prebuilds/linux-${{ matrix.arch }}
          if-no-files-found: error

  pack:
    needs: [test, everything, prebuild]
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          # Its npm honours --ignore-scripts in `pack`, so `prepare` does not replace the portable addons.
          node-version: 24
          cache: npm
      - run: npm ci --ignore-scripts
      - run: npm run build
      - uses: actions/download-artifact@v4
        with:
          pattern: linux-*
          path: prebuilds
      - run: npm pack --ignore-scripts
      - uses: actions/upload-artifact@v4
        with:
          name: package
          path: mobula-*.tgz
          if-no-files-found: error
