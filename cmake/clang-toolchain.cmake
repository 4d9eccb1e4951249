# Builds with the Clang that ./dev installs for sanitizers and fuzzing, on the libraries of .deps/build.
include(${CMAKE_CURRENT_LIST_DIR}/deps-toolchain.cmake)
set(CMAKE_CXX_COMPILER "${OARLOCK_DEPS}/../clang/bin/clang++-22")
set(CMAKE_CXX_COMPILER_TARGET x86_64-conda-linux-gnu)
set(CMAKE_CXX_COMPILER_EXTERNAL_TOOLCHAIN "${OARLOCK_DEPS}")
set(CMAKE_CXX_FLAGS_INIT "--sysroot=${OARLOCK_DEPS}/x86_64-conda-linux-gnu/sysroot")
set(CMAKE_BUILD_RPATH "${OARLOCK_DEPS}/lib")
# oneDNN brings GCC's OpenMP. Clang can call that, but runs its own parallel regions on one thread.
set(OpenMP_CXX_FLAGS -fopenmp=libgomp CACHE STRING "")
set(OpenMP_CXX_LIB_NAMES gomp CACHE STRING "")
set(OpenMP_gomp_LIBRARY "${OARLOCK_DEPS}/lib/libgomp.so" CACHE FILEPATH "")
