#!/usr/bin/env bash
# check.sh lint|test: checks the Python with the tools of requirements.txt. Needs `ptxshim` on the path.
# `lint` runs ruff on all Python and mypy on the package. `test` builds the wheel from the dev profile, and tests it.
set -euo pipefail
cd "$(dirname "$0")/.."
kept=$(realpath -m "${CARGO_TARGET_DIR:-target}/tmp")
tools=$kept/python-tools
tests/front-ends/venv.sh "$tools" python/requirements.txt
export PYTHONDONTWRITEBYTECODE=1

lint() {
    "$tools/bin/ruff" check --no-cache
    "$tools/bin/ruff" format --no-cache --diff python benches
    "$tools/bin/mypy" --cache-dir "$kept/mypy"
}

test() {
    scratch=$(mktemp -d)
    trap 'rm -r "$scratch"' EXIT
    # The tests' dependencies switch that feature on. With it, Cargo reuses the binary that `cargo test` has built.
    "$tools/bin/maturin" build --profile dev --features similar/inline --compression-method stored --out "$scratch"
    "$tools/bin/python" -m venv --without-pip "$scratch/user"
    "$tools/bin/pip" --python "$scratch/user" install --quiet --no-compile --constraint python/requirements.txt \
        "$scratch"/*.whl pytest
    # The user has no Rust, and no other ptxshim.
    as_user=(env PATH=/usr/bin:/bin RUSTC="$scratch/no-rustc")
    pytest=(-m pytest --quiet -p no:cacheprovider)
    "${as_user[@]}" "$scratch/user/bin/python" "${pytest[@]}" python/tests/test_{calls,server}.py

    # The front ends' environment borrows the wheel, which spares installing Triton and Numba twice.
    tests/front-ends/venv.sh "$kept/venv"
    "${as_user[@]}" PYTHONPATH="$scratch/user/lib/python3.11/site-packages" \
        "$kept/venv/bin/python" "${pytest[@]}" python/tests/test_{triton,numba}.py
}

case ${1-} in
    lint | test) "$1" ;;
    *) echo "usage: $0 lint|test" >&2; exit 2 ;;
esac
