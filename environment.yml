# Everything that ./dev installs into .deps. With conda, `conda env create -f environment.yml` gives the same.
name: oarlock
channels:
  - conda-forge
dependencies:
  - gxx_linux-64=15.3
  - sysroot_linux-64=2.28
  - cmake=4.4
  - ninja=1.13
  - ccache
  - onednn=3.13.4=omp*
  - libprotobuf=7.35.1
  - glog=0.7.1
  - gflags=2.3.1
  - gtest=1.18
  - benchmark
  - libhwy=1.4
  - dlpack=1.3
  - nlohmann_json=3.12
  - zlib=1.3
  - zstd=1.5.7
  - miniz
  - xxhash
  - openmpi=5.0.11
  - python=3.12
  - numpy
  - nanobind
  - pip
  - pytest
