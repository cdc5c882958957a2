# Builds and signs the packages for each architecture when a version is tagged, and drafts a release of them.
# The secret RELEASE_KEY is an SSH private key.
name: release
on:
  push:
    tags: ["v*"]
permissions:
  contents: read
jobs:
  package:
    strategy:
      matrix:
        # The oldest runners, since a binary needs at least the C library that it was built with.
        runner: [ubuntu-22.04, ubuntu-22.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      # Before the key is on the machine, so that no build script can read it.
      - run: cargo build --locked --profile dist --no-default-features -p linesman && target/dist/linesman demo
      - run: |
          install -m 600 /dev/stdin "$RUNNER_TEMP/key" <<<"$RELEASE_KEY"
          image/package --key "$RUNNER_TEMP/key" --binary target/dist/linesman
        env:
          RELEASE_KEY: ${{ secrets.RELEASE_KEY }}
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.runner }}
          path: dist/
  draft:
    needs: package
    runs-on: ubuntu-latest
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: gh release create "$GITHUB_REF_NAME" --draft --repo "$GITHUB_REPOSITORY" ./*
        env:
          GH_TOKEN: ${{ github.token }}
