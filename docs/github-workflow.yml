# Copy this to .github/workflows/gpu-budgets.yml, and keep the jobs that you need.
# The `trace` job wants the repository variables GPU_LEDGER_GIT (a git URL) and GPU_LEDGER_REV (a commit).
name: GPU budgets

on:
  push:
  pull_request:

permissions:
  contents: read

jobs:
  # No GPU. Strict mode also catches races, in kernels and between streams, and uses of unwritten values.
  simulator:
    runs-on: ubuntu-latest
    env:
      GPU_LEDGER_DEVICE: sim
      GPU_LEDGER_SIM: strict
    steps:
      - uses: actions/checkout@v4
      - run: rustup component add rust-src # only for kernels written in Rust
      # For blocks of more than 256 threads, also set GPU_LEDGER_PTXAS: see simulator.md.
      - run: cargo test --locked

  # `cuda` makes a missing driver an error, even in tests that allow the simulator.
  gpu:
    if: github.event_name == 'push' # a fork's pull request must not run on your own machine
    runs-on: self-hosted
    env:
      GPU_LEDGER_DEVICE: cuda
    steps:
      - uses: actions/checkout@v4
      - run: cargo test --locked

  # PyTorch, cuBLAS and the CUDA runtime. Write budget.toml once, with `gpu-ledger budget`.
  trace:
    if: github.event_name == 'push'
    runs-on: self-hosted
    env:
      GIT: ${{ vars.GPU_LEDGER_GIT }}
      REV: ${{ vars.GPU_LEDGER_REV }}
    steps:
      - uses: actions/checkout@v4
      - run: cargo install --locked --git "$GIT" --rev "$REV" gpu-ledger-cli
      - run: python profile_steps.py trace.json.gz # your own script, which exports a profiler trace
      # Status 1 (fail) and 3 (inconclusive) both fail the job.
      - run: gpu-ledger check trace.json.gz --budget budget.toml --format markdown >>"$GITHUB_STEP_SUMMARY"
