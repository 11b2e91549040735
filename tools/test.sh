#!/usr/bin/env bash
# Runs the tests of a checkout or a bundle. With arguments it runs only pytest, with them.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

export ASAN_OPTIONS=allocator_may_return_null=1:handle_segv=0
export TSAN_OPTIONS=halt_on_error=1:allocator_may_return_null=1:ignore_noninstrumented_modules=1
if [[ $# == 0 ]]; then breakeven_tests --gtest_brief=1; fi
case ${BREAKEVEN_PRESET:-} in
  asan | tsan)
    # Python is not built with the sanitizer, and keeps much of its memory to the end.
    LD_PRELOAD="$PWD/.env/build/lib/lib$BREAKEVEN_PRESET.so $PWD/.env/build/lib/libstdc++.so"
    # nvcc crashes with it.
    export CUDACXX=$PWD/build-$BREAKEVEN_PRESET/plain-nvcc
    printf '#!/bin/sh\nunset LD_PRELOAD\nexec nvcc "$@"\n' | install /dev/stdin "$CUDACXX"
    export LD_PRELOAD ASAN_OPTIONS=$ASAN_OPTIONS:detect_leaks=0 ;;
esac
python3 -m pytest -q "$@"
