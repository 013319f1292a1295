# rustfmt, cargo-deny, clippy and rustdoc over the workspace and the fuzz targets. Other crates are linted by their own steps.
export GPU_LEDGER_SKIP_LIBCUDA=1
cargo fmt --all --check
cargo deny --locked check --hide-inclusion-graph licenses bans sources
cargo clippy --locked --workspace --all-targets --all-features -- -D warnings
cargo clippy --locked --workspace --test ptx --all-features -- -D warnings
RUSTDOCFLAGS="-D warnings" cargo doc --locked --workspace --no-deps --all-features

for fuzz in fuzz/*/Cargo.toml; do
  cargo fmt --check --manifest-path "$fuzz"
  # Nothing is linked, so libFuzzer's C++, which is slow to build, need not exist.
  CUSTOM_LIBFUZZER_PATH=/absent/libfuzzer.a cargo clippy --locked --manifest-path "$fuzz" --target-dir target -- -D warnings
done

git ls-files -z '*.py' | xargs -0 ruff check
git ls-files -z '*.py' | xargs -0 ruff format --check
git ls-files -z '*.py' ':!:*tests/*' | xargs -0 -r mypy --strict --ignore-missing-imports
