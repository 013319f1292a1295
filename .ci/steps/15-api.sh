# The public crates still have all of the release's API. It needs only Rust, Python and the repository's history.
release=1c6592b
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export PYTHONDONTWRITEBYTECODE=1

env -u CARGO_TARGET_DIR PYTHONPATH=.ci/api python3 -m unittest discover -q -s .ci/api/tests

git archive $release | tar -xm -C "$scratch"
# Both trees share a target folder, so that dependencies are compiled once. Another version keeps their own crates apart.
sed -i -E 's/(version = "=?)0\.1\.0"/\10.0.0"/' "$scratch/Cargo.toml"
CARGO_TARGET_DIR=$(realpath "${CARGO_TARGET_DIR:-target}") \
  python3 .ci/api/guard.py "$scratch" . gpu-ledger{,-core,-ptx,-report,-sim,-toolchain}
