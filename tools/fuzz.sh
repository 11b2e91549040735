#!/usr/bin/env bash
# fuzz.sh SECONDS [TARGET...]: runs each reader under libFuzzer, AddressSanitizer and UBSan.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."
seconds=${1:-600} env=$PWD/.env/build out=$PWD/build-fuzz
shift || true
(($#)) || set -- text npy market gzip
mkdir -p "$out"

flags=(-std=c++20 -O1 -g "-fsanitize=fuzzer-no-link,address,undefined" -fno-sanitize-recover=all -D_GLIBCXX_ASSERTIONS
  --target=x86_64-conda-linux-gnu --no-default-config "--sysroot=$env/x86_64-conda-linux-gnu/sysroot"
  "--gcc-install-dir=$(echo "$env"/lib/gcc/*/*)" -Iinclude -Isrc -isystem "$env/include")
sources=(src/io/{cells,content,delimiter,encoding,gzip,matrix_market,npy,numbers,table,text_reader,writer}.cpp
  src/core/{cgroup,cores,dtype,files,host_copy,host_memory,shape,text,threads,units}.cpp)
# shellcheck disable=SC2016 # the inner shell expands them
printf '%s\n' "${sources[@]}" | xargs -P "$(nproc)" -I{} sh -c '"$@" -c "$0" -o "build-fuzz/$(basename "$0").o"' {} clang++ "${flags[@]}"

for target; do
  clang++ "${flags[@]}" -fsanitize=fuzzer "-DBREAKEVEN_FUZZ_TARGET=\"$target\"" tests/fuzz/readers.cpp "$out"/*.o \
    "-L$env/lib" "-Wl,-rpath,$env/lib" -Wl,--allow-shlib-undefined -lfmt -lpthread -lz -lsimdutf -o "$out/$target"
  python tests/fuzz/seeds.py "$target" "$out/corpus-$target"
done
printf '%s\n' "$@" | xargs -P "$(nproc)" -I{} env "$out/{}" "$out/corpus-{}" "-max_total_time=$seconds" -max_len=600 -timeout=5 \
  -verbosity=0 -print_final_stats=1 "-artifact_prefix=$out/{}-"
