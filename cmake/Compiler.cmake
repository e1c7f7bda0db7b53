# An older compiler would stop much later, with pages of errors about the standard library.
if(CMAKE_CXX_COMPILER_ID STREQUAL "GNU" AND CMAKE_CXX_COMPILER_VERSION VERSION_LESS 11)
  message(FATAL_ERROR
    "Shakedown needs g++ 11 or newer, and ${CMAKE_CXX_COMPILER} is ${CMAKE_CXX_COMPILER_VERSION}.\n"
    "Fix: install a newer one (g++-11 on Ubuntu, gcc-toolset-12 on RHEL 8), name it in CXX, and configure "
    "in an empty build folder.")
endif()
