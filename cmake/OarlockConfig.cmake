# find_package(Oarlock) gives the target Oarlock::oarlock and the functions of OarlockOps.cmake. Where
# GoogleTest is found, it also gives Oarlock::harness.
include(${CMAKE_CURRENT_LIST_DIR}/OarlockTargets.cmake)
include(${CMAKE_CURRENT_LIST_DIR}/OarlockOps.cmake)
find_package(GTest CONFIG QUIET)
if(GTest_FOUND)
  include(${CMAKE_CURRENT_LIST_DIR}/OarlockHarness.cmake OPTIONAL)
endif()
