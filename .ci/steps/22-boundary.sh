# The stand-in driver, which build.rs compiles outside cargo, the accounting with its fast path off, and the
# boundary's threads under loom.
rustfmt --edition 2024 --check tests/stand-in/driver.rs
clippy-driver --edition 2024 --crate-type cdylib --emit metadata --out-dir target -D warnings tests/stand-in/driver.rs

GPU_LEDGER_TEST_SLOW_PATH=1 cargo test --locked --workspace --test forwarding --test windows --test field_reports \
  --test process_wide --test driver_api -- --quiet

export RUSTFLAGS="--cfg loom" CARGO_TARGET_DIR=target/loom
cargo clippy --locked -p gpu-ledger-driver --tests -- -D warnings
cargo test --locked -p gpu-ledger-driver --lib loom
