# Turns CUDA on if nvcc is found, and sets OARLOCK_HAS_NVCC. A macro, since languages belong to a folder.
macro(oarlock_find_nvcc)
  if(NOT DEFINED OARLOCK_CUDA OR OARLOCK_CUDA)
    find_program(CMAKE_CUDA_COMPILER nvcc HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
    if(CMAKE_CUDA_COMPILER)
      if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
        set(CMAKE_CUDA_ARCHITECTURES "80-real;90" CACHE STRING "GPUs to compile for; newer ones use the PTX")
      endif()
      enable_language(CUDA)
      set(OARLOCK_HAS_NVCC ON)
    endif()
  endif()
endmacro()

function(oarlock_compile_bodies target)
  set_target_properties(${target} PROPERTIES CUDA_STANDARD 20 CUDA_STANDARD_REQUIRED ON)
  # Bodies call constexpr functions such as std::min. A call to any other host function must not compile.
  target_compile_options(${target} PRIVATE
    "$<$<COMPILE_LANGUAGE:CUDA>:--expt-relaxed-constexpr;--Werror=cross-execution-space-call;--diag-error=20011,20014>")
endfunction()

# oarlock_add_op_library(NAME SOURCE...) builds libNAME.so for --op_library. Without nvcc, .cu files are
# left out, and the ops run on the CPU whatever the device.
macro(oarlock_add_op_library name)
  set(oarlock_op_sources ${ARGN})
  if(oarlock_op_sources MATCHES "\\.cu(;|$)" AND NOT OARLOCK_HAS_NVCC)
    oarlock_find_nvcc()
  endif()
  if(NOT OARLOCK_HAS_NVCC)
    list(FILTER oarlock_op_sources EXCLUDE REGEX "\\.cu$")
  endif()
  add_library(${name} MODULE ${oarlock_op_sources})
  target_link_libraries(${name} PRIVATE Oarlock::oarlock)
  set_target_properties(${name} PROPERTIES CXX_SCAN_FOR_MODULES OFF)
  oarlock_compile_bodies(${name})
endmacro()

# oarlock_add_op_test(LIBRARY SOURCE...) builds LIBRARY_test from rows for the op harness, and adds it
# to CTest.
function(oarlock_add_op_test library)
  add_executable(${library}_test ${ARGN})
  target_link_libraries(${library}_test PRIVATE Oarlock::harness)
  set_target_properties(${library}_test PROPERTIES CXX_SCAN_FOR_MODULES OFF)
  add_dependencies(${library}_test ${library})
  add_test(NAME ${library} COMMAND ${library}_test $<TARGET_FILE:${library}>)
endfunction()
