# The commit is read at configure time; moving HEAD configures again.
execute_process(COMMAND git describe --always --dirty WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
                OUTPUT_VARIABLE commit OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
if(NOT commit)
  set(commit unknown)
endif()
if(EXISTS ${PROJECT_SOURCE_DIR}/.git/logs/HEAD)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/.git/logs/HEAD)
endif()
set_property(SOURCE src/cli/version.cpp APPEND PROPERTY COMPILE_DEFINITIONS
             SHAKEDOWN_VERSION="${PROJECT_VERSION}" SHAKEDOWN_COMMIT="${commit}")
