# The C interface: a front that needs only the C library, and the engine that it loads.
add_library(oarlock_engine MODULE serving/engine.cc serving/host_allocator.cc)
target_link_libraries(oarlock_engine PRIVATE oarlock ${CMAKE_DL_LIBS})
# The allocator is called before the C++ library is ready to guard a static variable.
set_source_files_properties(serving/host_allocator.cc PROPERTIES COMPILE_OPTIONS -fno-threadsafe-statics)

add_library(oarlock_c SHARED serving/front.cc)
target_include_directories(oarlock_c PRIVATE ${PROJECT_SOURCE_DIR})
target_compile_options(oarlock_c PRIVATE -fno-exceptions)
target_link_libraries(oarlock_c PRIVATE ${CMAKE_DL_LIBS} pthread)
target_link_options(oarlock_c PRIVATE -Wl,--as-needed ${no_undefined})
add_dependencies(oarlock_c oarlock_engine)
add_dependencies(product oarlock_c)

install(TARGETS oarlock_c oarlock_engine LIBRARY DESTINATION ${CMAKE_INSTALL_LIBDIR})
install(FILES serving/oarlock_c.h DESTINATION ${CMAKE_INSTALL_INCLUDEDIR}/oarlock)
