# For `./dev test-slow` and `./dev package`.
name: ingot-slow
channels:
  - conda-forge
dependencies:
  - qemu-execve-aarch64=10
  - firefox
  - geckodriver
  - rattler-build
