# find_package(offbin): finds the `offbin` command, and loads offbinTargets.cmake from its package.
#
# This file is installed twice: in the Python package, and in <prefix>/share/cmake/offbin, where
# CMake looks when <prefix>/bin is on PATH. So it asks the command for every other path.

if(CMAKE_VERSION VERSION_LESS 3.21)
  set(offbin_FOUND FALSE)
  set(offbin_NOT_FOUND_MESSAGE "offbin needs CMake 3.21 or later, for the linker's launcher")
  return()
endif()
cmake_policy(VERSION 3.21...3.31)

# Sets offbin_EXECUTABLE, unless the user has, to the command that was installed with this file.
function(_offbin_find_command)
  get_filename_component(folder "${CMAKE_CURRENT_FUNCTION_LIST_DIR}" REALPATH)
  if(folder MATCHES "^(.*)/(share/cmake/offbin$|lib[^/]*/python[^/]*/[a-z]+-packages/offbin/)")
    set(hints "${CMAKE_MATCH_1}/bin")
  else()
    # A source tree has no prefix. scikit-build-core names its Python, and `make` uses .venv.
    get_filename_component(scripts "${Python_EXECUTABLE}" DIRECTORY)
    cmake_path(SET own NORMALIZE "${folder}/../../../.venv/bin")
    set(hints ${scripts} "${own}")
  endif()
  find_program(offbin_EXECUTABLE offbin HINTS ${hints}
               NO_CACHE NO_PACKAGE_ROOT_PATH NO_CMAKE_PATH NO_CMAKE_ENVIRONMENT_PATH
               NO_CMAKE_FIND_ROOT_PATH)
  set(offbin_EXECUTABLE "${offbin_EXECUTABLE}" PARENT_SCOPE)
endfunction()

# Loads the targets, or sets offbin_NOT_FOUND_MESSAGE.
function(_offbin_load)
  set(advice "set offbin_EXECUTABLE to the `offbin` command of version ${offbin_VERSION}")
  execute_process(COMMAND "${offbin_EXECUTABLE}" config --json
                  OUTPUT_VARIABLE config ERROR_VARIABLE errors RESULT_VARIABLE status)
  string(JSON version ERROR_VARIABLE malformed GET "${config}" version)
  if(NOT offbin_EXECUTABLE)
    set(problem "`offbin` is not on PATH; ${advice}")
  elseif(malformed)
    set(problem "`${offbin_EXECUTABLE} config` failed (${status}); ${advice}\n${errors}")
  elseif(NOT version VERSION_EQUAL offbin_VERSION)
    set(problem "${offbin_EXECUTABLE} is version ${version}; ${advice}")
  else()
    set(problem "")
    string(JSON offbin_INCLUDE_DIR GET "${config}" include_dir)
    include("${offbin_INCLUDE_DIR}/../cmake/offbinTargets.cmake")
    _offbin_set_up("${offbin_EXECUTABLE}" "${config}")
    set(offbin_INCLUDE_DIR "${offbin_INCLUDE_DIR}" PARENT_SCOPE)
  endif()
  set(offbin_NOT_FOUND_MESSAGE "${problem}" PARENT_SCOPE)
endfunction()

_offbin_find_command()
_offbin_load()
if(offbin_NOT_FOUND_MESSAGE)
  set(offbin_FOUND FALSE)
endif()
