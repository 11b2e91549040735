#!/usr/bin/env bash
# lint.sh lint|format BUILD_DIR. `dev` puts the tools on PATH.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
mode=$1 build=$2 env=$PWD/.env/build

sources() { git ls-files --cached --others --exclude-standard --deduplicate -- "$@" | xargs -r ls 2>/dev/null || true; }
mapfile -t cpp < <(sources '*.cpp' '*.hpp' '*.cu' '*.cuh')

if [[ $mode == format ]]; then
  clang-format -i "${cpp[@]}"
  ruff check --quiet --fix-only
  exec ruff format --quiet
fi

clang-format --dry-run --Werror "${cpp[@]}"
ruff format --check --quiet
ruff check --quiet
mypy
shellcheck --external-sources dev .ci/run tools/*.sh
mapfile -t units < <(sources '*.cpp' '*.cu')
python tools/tidy.py "$build" "$env" "${units[@]}"
