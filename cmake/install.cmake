# The binary, the libraries, the public headers and a CMake package.
include(CMakePackageConfigHelpers)
set(package_folder ${CMAKE_INSTALL_LIBDIR}/cmake/Oarlock)

set_target_properties(oarlock_harness PROPERTIES EXPORT_NAME harness)
install(TARGETS oarlock_cli)
install(TARGETS oarlock EXPORT OarlockTargets)
install(EXPORT OarlockTargets NAMESPACE Oarlock:: DESTINATION ${package_folder})
# A wheel has the harness inside its Python module.
if(NOT SKBUILD)
  install(TARGETS oarlock_harness EXPORT OarlockHarness)
  install(EXPORT OarlockHarness NAMESPACE Oarlock:: DESTINATION ${package_folder})
endif()

# Headers that include protobuf, the JSON library, oneDNN, cuDNN or Highway are private.
install(DIRECTORY framework kernels operators executor DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/oarlock
        FILES_MATCHING REGEX "\\.(h|inc)$" REGEX "/(cli|cuda|cudnn|onednn|sim|simd|message\\.h|json\\.h)$" EXCLUDE)
install(FILES kernels/cuda/launch.cuh kernels/cuda/runtime.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/oarlock/kernels/cuda)
install(DIRECTORY tests/harness DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/oarlock/tests FILES_MATCHING PATTERN "*.h")

write_basic_package_version_file(OarlockConfigVersion.cmake COMPATIBILITY ExactVersion)
install(FILES cmake/OarlockConfig.cmake cmake/OarlockOps.cmake ${PROJECT_BINARY_DIR}/OarlockConfigVersion.cmake
        DESTINATION ${package_folder})
