# The flags for OARLOCK_SANITIZE. Both kinds need Clang.
if(OARLOCK_SANITIZE STREQUAL "address")
  set(sanitizers -fsanitize=address,undefined,fuzzer-no-link -fno-sanitize-recover=all -fno-sanitize=vptr,function)
elseif(OARLOCK_SANITIZE STREQUAL "thread")
  set(sanitizers -fsanitize=thread)
else()
  message(FATAL_ERROR "OARLOCK_SANITIZE must be address or thread, not ${OARLOCK_SANITIZE}")
endif()
# NDEBUG_SANITIZER keeps Abseil's tables as they are in its prebuilt library.
add_compile_options(-O1 -gline-tables-only ${sanitizers} -DNDEBUG_SANITIZER)
add_link_options(${sanitizers})
# GCC built protobuf, and spells one of its templates as Clang did before version 18.
set_source_files_properties(executor/runtime/curves.cc framework/tensor/stream.cc PROPERTIES COMPILE_OPTIONS -fclang-abi-compat=17)
