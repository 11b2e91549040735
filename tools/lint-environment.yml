# The C++ and shell linters, kept apart so that building does not download them.
name: breakeven-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang-tools=22.1.0
  - clang=22.1.0
  - shellcheck=0.11.0
