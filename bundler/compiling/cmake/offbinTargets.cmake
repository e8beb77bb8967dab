# offbin_enable(<target>... [FOR <device>] [JOBS <count>] [NO_CACHE])
#
# The device code of a static or object library is linked by whoever links the library, and CMake
# passes no launcher on to a library's users. So a target only gets a link to offbin::offbin here,
# which CMake does pass on, also to other projects. When the whole project has been read, each
# target that this link reaches gets the launchers and the headers.

include("${CMAKE_CURRENT_LIST_DIR}/offbinGraph.cmake")

set(OFFBIN_FOR "" CACHE STRING "The device whose branches every program takes, for testing")
set(OFFBIN_JOBS "" CACHE STRING "How many device images one link builds at a time")
option(OFFBIN_NO_CACHE "Build every device image anew" OFF)

function(offbin_enable)
  cmake_parse_arguments(PARSE_ARGV 0 given "NO_CACHE" "FOR;JOBS" "")
  if(NOT given_UNPARSED_ARGUMENTS OR given_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "usage: offbin_enable(<target>... [FOR <device>] [JOBS <count>] [NO_CACHE])")
  endif()
  if(NOT given_NO_CACHE)
    unset(given_NO_CACHE)
  endif()
  _offbin_locate_device(given_FOR "${CMAKE_CURRENT_SOURCE_DIR}")
  foreach(name IN LISTS given_UNPARSED_ARGUMENTS)
    if(NOT TARGET "${name}")
      message(FATAL_ERROR "offbin_enable: ${name} is not a target")
    endif()
    _offbin_unaliased("${name}" target)
    _offbin_depend("${target}")
    get_target_property(type "${target}" TYPE)
    get_target_property(imported "${target}" IMPORTED)
    foreach(option FOR JOBS NO_CACHE)
      if(NOT DEFINED given_${option})
        continue()
      elseif(imported OR NOT type MATCHES "EXECUTABLE|SHARED|MODULE")
        message(FATAL_ERROR "offbin_enable: ${name} has no device link of its own; "
                            "give ${option} to the executable or shared library that links it")
      endif()
      set_property(TARGET "${target}" PROPERTY OFFBIN_${option} "${given_${option}}")
    endforeach()
  endforeach()
endfunction()

# Makes the path of a device file absolute, since the launcher runs in the build folder.
function(_offbin_locate_device variable base)
  if("${${variable}}" MATCHES "[.]toml$")
    cmake_path(ABSOLUTE_PATH ${variable} BASE_DIRECTORY "${base}" OUTPUT_VARIABLE path)
    set(${variable} "${path}" PARENT_SCOPE)
  endif()
endfunction()

# Called by each find_package(offbin). `config` is the output of `offbin config --json`.
function(_offbin_set_up command config)
  cmake_language(DEFER CALL _offbin_record_imported_targets)
  if(TARGET offbin::offbin)
    return()
  endif()
  add_library(offbin::offbin INTERFACE IMPORTED GLOBAL)
  # A link that gets no launcher would make a program whose kernels fail. This option stops it.
  set(launched "$<AND:$<BOOL:$<TARGET_PROPERTY:_OFFBIN_LAUNCHED>>,$<LINK_LANGUAGE:C,CXX>>")
  set_target_properties(offbin::offbin PROPERTIES
    INTERFACE_LINK_OPTIONS "$<$<NOT:${launched}>:LINKER:--this-target-needs-offbin_enable>"
    _OFFBIN_COMMAND "${command}"
    _OFFBIN_CONFIG "${config}")
  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _offbin_finish)
endfunction()

# Links a target to offbin::offbin. target_link_libraries would have to match the project's own
# choice between its two signatures.
function(_offbin_depend target)
  get_target_property(type "${target}" TYPE)
  get_target_property(imported "${target}" IMPORTED)
  if(type STREQUAL "UTILITY")
    message(FATAL_ERROR "offbin_enable: ${target} is no executable or library")
  elseif(imported OR type STREQUAL "INTERFACE_LIBRARY")
    set_property(TARGET "${target}" APPEND PROPERTY INTERFACE_LINK_LIBRARIES offbin::offbin)
    return()
  endif()
  set_property(TARGET "${target}" APPEND PROPERTY LINK_LIBRARIES offbin::offbin)
  get_property(passed_on TARGET "${target}" PROPERTY INTERFACE_LINK_LIBRARIES)
  if(type MATCHES "STATIC|OBJECT" AND NOT passed_on MATCHES "offbin::offbin")
    set_property(TARGET "${target}" APPEND PROPERTY
                 INTERFACE_LINK_LIBRARIES "$<LINK_ONLY:offbin::offbin>")
  endif()
endfunction()

function(_offbin_finish)
  _offbin_users_of(offbin::offbin targets)
  if(targets AND NOT CMAKE_GENERATOR MATCHES "Makefiles|Ninja")
    message(FATAL_ERROR "offbin: ${CMAKE_GENERATOR} runs no launchers; use Ninja or Makefiles")
  endif()
  foreach(target IN LISTS targets)
    _offbin_depend("${target}") # $<TARGET_OBJECTS> brings device code, but no link
    _offbin_add_headers("${target}")
    # Compiles get the options too: ahead of time with -fno-sycl-rdc, they link the device code.
    _offbin_options("${target}" options)
    foreach(step CXX_COMPILER CXX_LINKER C_LINKER)
      _offbin_add_launcher("${target}" ${step}_LAUNCHER ${options})
    endforeach()
    if("${options}" MATCHES "--for;([^;]+)")
      _offbin_depend_on_device("${target}" "${CMAKE_MATCH_1}")
    endif()
    set_property(TARGET "${target}" PROPERTY _OFFBIN_LAUNCHED TRUE)
  endforeach()
endfunction()

# Has a target built again when its device changes. Make does not notice a changed launcher, and no
# build tool would notice an edited device file, so the device goes into a definition.
function(_offbin_depend_on_device target device)
  if(IS_ABSOLUTE "${device}" AND EXISTS "${device}")
    set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS "${device}")
    set_property(TARGET "${target}" APPEND PROPERTY LINK_DEPENDS "${device}")
    file(SHA1 "${device}" device)
  endif()
  string(MAKE_C_IDENTIFIER "${device}" device)
  target_compile_definitions("${target}" PRIVATE "OFFBIN_BUILT_FOR_${device}")
endfunction()

# Adds what `offbin cc` adds to a compile command, since compile_commands.json omits launchers.
function(_offbin_add_headers target)
  get_target_property(config offbin::offbin _OFFBIN_CONFIG)
  foreach(key include_dir override_dir forced_header)
    string(JSON ${key} GET "${config}" ${key})
  endforeach()
  target_include_directories("${target}" SYSTEM BEFORE PRIVATE
    "$<$<COMPILE_LANGUAGE:CXX>:${override_dir}>" "$<$<COMPILE_LANGUAGE:CXX>:${include_dir}>")
  set(forced "SHELL:-Xclang -include -Xclang \"${forced_header}\"")
  target_compile_options("${target}" PRIVATE
    "$<$<COMPILE_LANG_AND_ID:CXX,IntelLLVM,Clang>:${forced}>")
endfunction()

# Gives the options of `offbin cc` for a target: its own, or else the project's.
function(_offbin_options target result)
  foreach(option FOR JOBS NO_CACHE)
    get_property(${option} TARGET "${target}" PROPERTY OFFBIN_${option})
    if("${${option}}" STREQUAL "")
      get_target_property(folder "${target}" BINARY_DIR)
      get_directory_property(${option} DIRECTORY "${folder}" DEFINITION OFFBIN_${option})
    endif()
  endforeach()
  _offbin_locate_device(FOR "${CMAKE_SOURCE_DIR}")
  set(options "")
  if(NOT "${FOR}" STREQUAL "")
    list(APPEND options --for "${FOR}")
  endif()
  if("${JOBS}" MATCHES "^[1-9][0-9]*$")
    list(APPEND options --jobs "${JOBS}")
  elseif(NOT "${JOBS}" STREQUAL "")
    message(FATAL_ERROR "offbin: JOBS of ${target} is ${JOBS}, not a number above 0")
  endif()
  if(NO_CACHE)
    list(APPEND options --no-cache)
  endif()
  set(${result} "${options}" PARENT_SCOPE)
endfunction()

# Adds `offbin cc`, with the remaining arguments as its options, to the launcher in a property.
function(_offbin_add_launcher target property)
  get_target_property(command offbin::offbin _OFFBIN_COMMAND)
  get_property(launcher TARGET "${target}" PROPERTY ${property})
  set(ours "${command}" cc ${ARGN})
  if("${launcher}" MATCHES "^(.*;)?([^;]*/)?offbin;cc(;.*)?$")
    set(launcher ${CMAKE_MATCH_1} "${CMAKE_MATCH_2}offbin" cc ${ARGN} ${CMAKE_MATCH_3})
  elseif("${launcher}" MATCHES "^(.*;)?(([^;]*/)?(s?ccache|buildcache|distcc|icecc)(;.*)?)$")
    # These take the next word for the compiler, to notice an upgrade or to run it elsewhere.
    set(launcher ${CMAKE_MATCH_1} ${ours} ${CMAKE_MATCH_2})
  else()
    list(APPEND launcher ${ours})
  endif()
  set_property(TARGET "${target}" PROPERTY ${property} ${launcher})
endfunction()
