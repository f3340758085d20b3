name: CI
on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  linux:
    name: ${{ matrix.stage }}
    strategy:
      fail-fast: false
      matrix:
        stage: [lint, test, real]
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - name: Install Rust
        run: |
          rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt
          rustup default 1.95
      # Ubuntu 26.04's runner has no conda, so micromamba comes as a binary of its own.
      - uses: mamba-org/setup-micromamba@d7c9bd84e824b79d2af72a2d4196c7f4300d3476 # v3.0.0
        with:
          init-shell: none
      - uses: actions/cache@v6
        with:
          path: |
            ~/.cargo/registry
            target/debug/.fingerprint
            target/debug/build
            target/debug/deps
          key: cargo-1.95-${{ matrix.stage }}-${{ hashFiles('Cargo.toml', 'Cargo.lock') }}
          restore-keys: cargo-1.95-${{ matrix.stage }}-
      - name: Run the stage
        env:
          STAGE: ${{ matrix.stage }}
        # That runner's sudo-rs ignores `-E`, so each variable is passed by name.
        run: sudo env "PATH=$PATH" "RUSTUP_HOME=$HOME/.rustup" "CARGO_HOME=$HOME/.cargo" bash .ci/run "$STAGE"
      - name: Let the cache read what root built
        run: sudo chown -R "$USER" ~/.cargo/registry target

  macos:
    runs-on: macos-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v7
        with:
          persist-credentials: false
      - uses: actions/cache@v6
        with:
          path: |
            ~/.cargo/registry
            target
          key: cargo-1.95-macos-${{ hashFiles('Cargo.toml', 'Cargo.lock') }}
      - run: rustup toolchain install 1.95 --profile minimal && cargo +1.95 check --locked
