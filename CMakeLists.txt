cmake_minimum_required(VERSION 3.25)
file(STRINGS framework/base/version.h version_line REGEX "kVersion")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(Oarlock VERSION ${version} LANGUAGES CXX)

option(OARLOCK_CUDA "Build the CUDA module if nvcc is found" ON)
option(OARLOCK_PYTHON "Build the Python package if nanobind is found" ON)
option(OARLOCK_TESTS "Build the tests and benchmarks" ON)
set(OARLOCK_SANITIZE "" CACHE STRING "address (with UBSan, and the fuzzer) or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "" FORCE)
endif()
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
set(CMAKE_LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
include(GNUInstallDirs)
set(CMAKE_INSTALL_RPATH "$ORIGIN/../${CMAKE_INSTALL_LIBDIR}")
set(CMAKE_INSTALL_RPATH_USE_LINK_PATH ON)

find_package(Protobuf CONFIG REQUIRED)
find_package(absl CONFIG REQUIRED)
find_package(glog CONFIG REQUIRED)
find_package(gflags CONFIG REQUIRED)
find_package(dnnl CONFIG REQUIRED)
find_package(hwy CONFIG REQUIRED)
find_package(miniz CONFIG REQUIRED)
find_package(dlpack CONFIG REQUIRED)
find_package(nlohmann_json CONFIG REQUIRED)
find_package(OpenMP REQUIRED)
find_package(GTest CONFIG REQUIRED)
find_library(XXHASH_LIBRARY xxhash REQUIRED)
find_library(Z_LIBRARY z REQUIRED)
find_library(ZSTD_LIBRARY zstd REQUIRED)

# Math functions need not set errno, and Oarlock's own calls need not be replaceable. Nothing here
# changes a result: there is no -ffast-math and no -march.
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra;-Wno-missing-field-initializers;-Wno-sign-compare;-fno-math-errno;-ftree-vectorize;-fno-semantic-interposition;-fvisibility-inlines-hidden>")
if(OARLOCK_SANITIZE)
  include(cmake/sanitizers.cmake)
else()
  # A sanitizer's own functions are in the program, and not in its libraries.
  set(no_undefined -Wl,--no-undefined)
endif()

# A source file joins the build by being in its folder.
function(oarlock_sources variable)
  list(TRANSFORM ARGN PREPEND ${PROJECT_SOURCE_DIR}/)
  file(GLOB_RECURSE found CONFIGURE_DEPENDS ${ARGN})
  set(${variable} ${found} PARENT_SCOPE)
endfunction()

oarlock_sources(sources framework/*.cc kernels/*.cc operators/*.cc executor/*.cc)
list(FILTER sources EXCLUDE REGEX "/(kernels/cuda|kernels/cudnn|framework/mpi|executor/cli)/[^/]*$")
add_library(oarlock SHARED ${sources} proto/framework.proto proto/data_feed.proto)
add_library(Oarlock::oarlock ALIAS oarlock)
protobuf_generate(TARGET oarlock IMPORT_DIRS ${PROJECT_SOURCE_DIR} PROTOC_OUT_DIR ${PROJECT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/generated)
target_compile_features(oarlock PUBLIC cxx_std_20)
target_include_directories(oarlock PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}>
                                          $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}/oarlock>)
target_include_directories(oarlock SYSTEM PRIVATE ${PROJECT_BINARY_DIR}/generated)
# oneDNN has the most symbols to look up at start-up, so it comes first.
target_link_libraries(oarlock PRIVATE
  DNNL::dnnl protobuf::libprotobuf absl::strings absl::str_format absl::flat_hash_map absl::cleanup absl::crc32c glog::glog hwy::hwy
  miniz::miniz dlpack::dlpack nlohmann_json::nlohmann_json OpenMP::OpenMP_CXX ${XXHASH_LIBRARY}
  ${Z_LIBRARY} ${ZSTD_LIBRARY} ${CMAKE_DL_LIBS})
# Three x86 targets are enough (SSE2, AVX2, AVX-512), and vectors must have a size to be members.
target_compile_definitions(oarlock PRIVATE
  "HWY_DISABLED_TARGETS=(HWY_SSSE3|HWY_SSE4|HWY_AVX3_DL|HWY_AVX3_ZEN4|HWY_AVX3_SPR|HWY_AVX10_2|HWY_ALL_SVE)")
target_link_options(oarlock PRIVATE ${no_undefined} -Wl,--as-needed -Wl,-Bsymbolic-functions)

oarlock_sources(sources executor/cli/*.cc)
add_executable(oarlock_cli ${sources})
set_target_properties(oarlock_cli PROPERTIES OUTPUT_NAME oarlock)
target_link_libraries(oarlock_cli PRIVATE oarlock gflags glog::glog absl::strings absl::str_format nlohmann_json::nlohmann_json)
target_link_options(oarlock_cli PRIVATE -Wl,--as-needed)

oarlock_sources(sources tests/harness/*.cc)
add_library(oarlock_harness STATIC ${sources})
target_compile_options(oarlock_harness PRIVATE -O0)
target_link_libraries(oarlock_harness PUBLIC oarlock GTest::gtest)
add_library(Oarlock::harness ALIAS oarlock_harness)

add_custom_target(product DEPENDS oarlock_cli)
add_custom_target(oarlock_messages DEPENDS generated/proto/framework.pb.h generated/proto/data_feed.pb.h)

include(cmake/OarlockOps.cmake)
include(cmake/install.cmake)
include(cmake/serving.cmake)
# The MPI module belongs with the cluster's own Open MPI, so a wheel leaves it out.
if(NOT SKBUILD)
  include(cmake/mpi-module.cmake)
endif()
if(OARLOCK_CUDA)
  include(cmake/cuda-module.cmake)
endif()
if(OARLOCK_PYTHON AND NOT OARLOCK_SANITIZE)
  include(cmake/python.cmake)
endif()
if(OARLOCK_TESTS)
  enable_testing()
  add_subdirectory(tests)
  add_subdirectory(benchmarks)
endif()
