# Everything that builds, tests and benchmarks breakeven. `./dev` installs it in .env/build.
name: breakeven
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx_linux-64=12.4.0  # its programs run beside the libstdc++ of Ubuntu 22.04 and Debian 12
  - sysroot_linux-64=2.28
  - cuda-version=13.0
  - cuda-nvcc=13.0.88
  - cuda-cudart-static=13.0.96
  - libcublas-dev=13.1.0.3
  - cutlass=4.3.5
  - cmake=4.4.4
  - ninja=1.13.2
  - patchelf=0.17.2
  - python=3.12.15
  - pip=26.2.1
  - nanobind=2.12.0
  - libhwy=1.4.0
  - openblas=0.3.34=pthreads*
  - cli11=2.7.2
  - fmt=12.2.0
  - nlohmann_json=3.12.0
  - inja=3.5.0
  - simdutf=8.2.0
  - zlib=1.3.2
  - plotly=7.1.0
  - dlpack=1.3
  - fast_float=8.1.0
  - gtest=1.18.0
  - eigen=5.0.1
