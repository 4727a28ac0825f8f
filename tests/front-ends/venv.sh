#!/usr/bin/env bash
# venv.sh VENV [REQUIREMENTS]: makes a Python environment with those packages, by default the front ends', unless VENV
# already is one. Needs `ptxshim` on the path.
set -euo pipefail
requirements=${2:-$(dirname "$0")/requirements.txt}
if ! cmp -s "$requirements" "$1/requirements.txt"; then
    prefix=$(ptxshim toolchain install python-3.11 | sed -n "s/^python-3.11  *//p")
    "$prefix/bin/python" -m venv --clear "$1"
    "$1/bin/pip" install --quiet --no-compile --requirement "$requirements"
    cp "$requirements" "$1/requirements.txt"
fi
