# The compiler and runtime for `./dev fuzz`.
name: breakeven-fuzz
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clangxx=22.1.0
  - compiler-rt=22.1.0
