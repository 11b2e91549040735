#!/usr/bin/env bash
# Installs the newest wheel and the CMake package outside the checkout, and runs a product with each.
set -euo pipefail
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/..")
tools=$root/.env/build/bin
outside=$(mktemp -d)
trap 'rm -rf "$outside"' EXIT
cd "$outside"
expect() { [[ $1 == "$2" ]] || { echo "check_packages: got '$1', not '$2'" >&2; exit 1; }; }
# expect_notices FOLDER PACKAGE...
expect_notices() {
  for name in LICENSE cli11 eigen fast_float fmt inja libhwy libopenblas libzlib nlohmann_json plotly simdutf "${@:2}"; do
    expect "$name $(find "$1/$name" -type f -size +0 -printf found -quit)" "$name found"
  done
}
product=$'58 64\n139 154'

"$tools/python" -m venv venv
venv/bin/pip install --quiet "$(find "$root/dist" -name '*.whl' -printf '%T@ %p\n' | sort -n | tail -n 1 | cut -d' ' -f2-)"
expect "$(env -i venv/bin/python -c 'import breakeven as be; print(be.matmul([1, 2, 3], [4, 5, 6]))')" 32
echo '1 2 3' >row.txt
expect "$(env -i venv/bin/breakeven sum row.txt)" 6
# Nothing may come from the checkout's environment.
expect "$(env -i ldd venv/lib/*/site-packages/breakeven/{bin/*,*.so} | grep -c "$root\|not found" || true)" 0
expect_notices venv/lib/python3.12/site-packages/breakeven-*.dist-info/licenses dlpack nanobind

"$tools/cmake" --install "$root/build" --prefix installed >/dev/null
mv installed moved
expect_notices moved/share/licenses/breakeven cutlass cuda-cudart-static_linux-64
expect "$(env -i moved/bin/breakeven sum row.txt)" 6
expect "$(env -i ldd moved/bin/* | grep -c "$root\|not found" || true)" 0
PATH=$tools:$PATH CXX=x86_64-conda-linux-gnu-g++ cmake -S "$root/examples" -B example -G Ninja -DCMAKE_PREFIX_PATH="$outside/moved" >/dev/null
"$tools/cmake" --build example >/dev/null
expect "$(example/product)" "$product"
expect "$(example/measure | grep -c "loop on one core\|(predicted)\.$" | sed 's/^[2-9]$/both/')" both
echo "The wheel and the CMake package work outside the checkout."
