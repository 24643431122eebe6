name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  test:
    strategy:
      fail-fast: false
      matrix:
        include:
          - os: ubuntu-latest
            browser: google-chrome
          - os: macos-latest
            browser: /Applications/Google Chrome.app/Contents/MacOS/Google Chrome
    runs-on: ${{ matrix.os }}
    env:
      DEPUTE_CHROMIUM: ${{ matrix.browser }}
    steps:
      - uses: actions/checkout@v5
        with:
          # `cargo xtask compat` reads the released commit.
          fetch-depth: 0
      - uses: actions/setup-python@v6
        with:
          python-version: "3.12"
      - run: rustup toolchain install 1.95 --component clippy,rustfmt && rustup default 1.95
      - run: pip install -r xtask/local-model/lint-requirements.txt && npm install --global eslint@9 typescript@5
      - if: runner.os == 'Linux'
        run: sudo apt-get install -y bubblewrap && sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: cargo xtask lint
      - run: cargo xtask compat
      - run: cargo xtask test
