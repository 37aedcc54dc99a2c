# The toolchain. `./dev` installs it into `.toolchain/`.
name: ingot
channels:
  - conda-forge
dependencies:
  - mlir=21.1
  - llvmdev=21.1
  - llvm-tools=21.1
  - lld=21.1
  - clangxx=21.1
  - clang-format=21.1
  - compiler-rt=21.1
  - sysroot_linux-64=2.28
  - sysroot_linux-aarch64=2.28 # With the next, for the runtime that Arm artifacts hold.
  - libstdcxx-devel_linux-aarch64
  - onednn=3.13=*threadpool*
  - cuda-version=12.8 # Its cubins run on every driver of CUDA 12 and later.
  - cuda-nvrtc-dev
  - cuda-cudart-dev # For cuda.h.
  - openmpi=5.0
  - cpp-httplib=0.43 # For the example server.
  - pkg-config
  - catch2=3
  - nlohmann_json=3.12
  - cli11=2
  - dlpack=1
  - libzip=1.11
  - libonnx=1.22
  - zlib=1.3
  - zstd=1.5
  - libxml2-devel=2
  - cmake=4
  - ninja=1
  - ccache=4
  - python=3.11 # The last that MXNet, the tests' oracle, can run on.
  - lit=22
  - numpy=2
  - ruff=0.16
  - mypy=1.20
  - shellcheck=0.11
