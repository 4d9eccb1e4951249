# Builds the Python package's native module, where Python, NumPy and nanobind are found.
find_package(Python 3.10 COMPONENTS Interpreter Development.Module NumPy OPTIONAL_COMPONENTS Development.SABIModule)
if(Python_FOUND)
  execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir
                  OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  find_package(nanobind CONFIG)
endif()
if(NOT nanobind_FOUND)
  message(STATUS "Python, NumPy or nanobind was not found, so the Python package is not built")
  return()
endif()

oarlock_sources(sources python_tools/bindings/*.cc)
nanobind_add_module(oarlock_python STABLE_ABI NB_DOMAIN oarlock NB_SUPPRESS_WARNINGS NOMINSIZE ${sources})
target_include_directories(oarlock_python SYSTEM PRIVATE ${Python_NumPy_INCLUDE_DIRS})
target_link_libraries(oarlock_python PRIVATE oarlock oarlock_harness glog::glog)
target_link_options(oarlock_python PRIVATE -Wl,--as-needed)
set(home ${PROJECT_BINARY_DIR}/python)
set_target_properties(oarlock_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${home})
add_dependencies(product oarlock_python)

if(SKBUILD)
  install(TARGETS oarlock_python LIBRARY DESTINATION .)
    install(FILES python_tools/oarlock_command.py DESTINATION ${SKBUILD_PLATLIB_DIR})
  install(CODE "execute_process(COMMAND_ERROR_IS_FATAL ANY COMMAND \"${Python_EXECUTABLE}\"
    \"${PROJECT_SOURCE_DIR}/python_tools/bundle_libraries.py\" \"\${CMAKE_INSTALL_PREFIX}\"
    \"${OARLOCK_DEPS}/lib\" \"${PATCHELF}\" \"${CMAKE_STRIP}\")")
  return()
endif()

# Beside the module stands what stands beside it in a wheel.
file(MAKE_DIRECTORY ${home}/bin ${home}/lib ${home}/include/oarlock)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/oarlock ${home}/bin/oarlock SYMBOLIC)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/liboarlock.so ${home}/lib/liboarlock.so SYMBOLIC)
foreach(folder framework kernels operators executor)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${folder} ${home}/include/oarlock/${folder} SYMBOLIC)
endforeach()
# The checkout's own build makes the package importable from python_tools.
if(PROJECT_BINARY_DIR STREQUAL "${PROJECT_SOURCE_DIR}/build")
  file(CREATE_LINK ../../build/python/_core.abi3.so ${PROJECT_SOURCE_DIR}/python_tools/oarlock/_core.abi3.so SYMBOLIC)
endif()
