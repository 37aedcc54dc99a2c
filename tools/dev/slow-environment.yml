# For `./dev test-slow` and `./dev package`.
name: ingot-slow
channels:
  - conda-forge
dependencies:
  - qemu-execve-aarch64=10
  - firefox
  - gtk3 # With the next two, what Firefox takes from the system.
  - alsa-lib
  - fonts-conda-forge
  - geckodriver
  - rattler-build
