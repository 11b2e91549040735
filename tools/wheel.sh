#!/usr/bin/env bash
# wheel.sh [PIP_ARGS]: makes a self-contained wheel in dist/, for every supported GPU.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
env=$PWD/.env/build
raw=$(mktemp -d)
trap 'rm -rf "$raw"' EXIT

CC=x86_64-conda-linux-gnu-gcc CUDACXX=$env/bin/nvcc CUDAHOSTCXX=$CXX CFLAGS='' CXXFLAGS='' LDFLAGS='' CMAKE_PREFIX_PATH=$env \
  python -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir "$raw" -Cbuild-dir=build-wheel "$@" .
auditwheel repair --wheel-dir dist "$raw"/*.whl 2>"$raw/log" || { cat "$raw/log" >&2; exit 1; }
tail -n 1 "$raw/log"
