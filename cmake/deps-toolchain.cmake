# Builds with the compiler and libraries that ./dev installs into .deps/build.
get_filename_component(OARLOCK_DEPS "${CMAKE_CURRENT_LIST_DIR}/../.deps/build" REALPATH)
set(CMAKE_CXX_COMPILER "${OARLOCK_DEPS}/bin/x86_64-conda-linux-gnu-g++")
set(CMAKE_CUDA_HOST_COMPILER "${CMAKE_CXX_COMPILER}")
set(CMAKE_MAKE_PROGRAM "${OARLOCK_DEPS}/bin/ninja" CACHE FILEPATH "")
list(APPEND CMAKE_PREFIX_PATH "${OARLOCK_DEPS}")
foreach(kind EXE SHARED MODULE)
  set(CMAKE_${kind}_LINKER_FLAGS_INIT "-Wl,-rpath-link,${OARLOCK_DEPS}/lib")
endforeach()
