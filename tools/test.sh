#!/usr/bin/env bash
# Runs the tests of a checkout or a bundle. With arguments it runs only pytest, with them.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

if [[ $# == 0 ]]; then breakeven_tests --gtest_brief=1; fi
python3 -m pytest -q "$@"
