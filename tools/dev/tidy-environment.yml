# From version 22 clang-tidy skips system headers, which makes it three times as fast on MLIR.
# It cannot share an environment with MLIR 21.
name: ingot-tidy
channels:
  - conda-forge
dependencies:
  - clang-tools=22.1
  - clang-22=22.1  # The headers of its own builtins.
