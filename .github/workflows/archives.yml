name: Archives

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  archive:
    strategy:
      matrix:
        os: [ubuntu-latest, macos-latest]
    runs-on: ${{ matrix.os }}
    steps:
      - uses: actions/checkout@v5
      - run: rustup toolchain install 1.95 && rustup default 1.95
      - run: cargo xtask archive
      - uses: actions/upload-artifact@v4
        with:
          name: depute-${{ matrix.os }}
          path: target/dist/*
