# ptxshim_add_header(<target> [MATRIX <matrix.toml>] [SHIMS <name>...] [FAMILIES <name>...])
#
# Adds an interface library whose users can include <ptxshim.cuh>. The header is generated when the project is built, and
# again when the matrix, its lock, a shim file or ptxshim itself changes. The default matrix is the nearest in the source
# folder or above, else the built-in one. SHIMS and FAMILIES make the header smaller. PTXSHIM_EXECUTABLE names ptxshim if
# that is not on the path. Needs CMake 3.19.
#
# ptxshim_add_check(<target> [ALL] [MATRIX <matrix.toml>] [SOURCES <file>...] [OPTIONS <option>...])
#
# Adds a target that runs `ptxshim check` on every CUDA file of the build, or on SOURCES, each with its own flags. With ALL
# it is part of the default build. OPTIONS go to `ptxshim check`. Needs CMake 3.20, and Ninja or Makefiles.

include_guard(GLOBAL)

function(ptxshim_add_header target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "MATRIX" "SHIMS;FAMILIES")
  if(arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "ptxshim_add_header: cannot use ${arg_UNPARSED_ARGUMENTS} ${arg_KEYWORDS_MISSING_VALUES}")
  endif()
  find_program(PTXSHIM_EXECUTABLE ptxshim REQUIRED)

  set(folder "${CMAKE_CURRENT_BINARY_DIR}/${target}.ptxshim")
  set(inputs "${PTXSHIM_EXECUTABLE}")
  list(TRANSFORM arg_SHIMS PREPEND "--shim=")
  list(TRANSFORM arg_FAMILIES PREPEND "--family=")
  set(options ${arg_SHIMS} ${arg_FAMILIES})
  set(above "${CMAKE_CURRENT_SOURCE_DIR}/.")
  while(NOT arg_MATRIX AND NOT above STREQUAL searched)
    set(searched "${above}")
    if(EXISTS "${searched}/matrix.toml")
      set(arg_MATRIX "${searched}/matrix.toml")
    endif()
    get_filename_component(above "${searched}" DIRECTORY)
  endwhile()
  if(arg_MATRIX)
    get_filename_component(matrix "${arg_MATRIX}" ABSOLUTE)
    get_filename_component(project "${matrix}" DIRECTORY)
    # Brackets, stars and question marks in the folder's name are no pattern.
    string(REGEX REPLACE "([[*?])" "[\\1]" literal "${project}")
    file(GLOB files CONFIGURE_DEPENDS "${literal}/shims/*.toml" "${literal}/ptxshim.loc[k]")
    list(APPEND inputs "${matrix}" ${files})
    list(APPEND options "--matrix=${matrix}")
  endif()

  # It changes when the options do, or when a shim file is removed.
  file(CONFIGURE OUTPUT "${folder}/inputs.txt" CONTENT "@options@\n@inputs@\n" @ONLY)
  # ptxshim leaves a header alone that is up to date, so that nothing is compiled again.
  add_custom_command(
    OUTPUT "${folder}/stamp"
    BYPRODUCTS "${folder}/cuda/ptxshim.cuh"
    COMMAND "${PTXSHIM_EXECUTABLE}" generate --language cuda --out "${folder}" ${options}
    COMMAND "${CMAKE_COMMAND}" -E touch "${folder}/stamp"
    DEPENDS ${inputs} "${folder}/inputs.txt"
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Generating ptxshim.cuh for ${target}"
    VERBATIM
  )
  add_library(${target} INTERFACE "${folder}/stamp")
  target_include_directories(${target} INTERFACE "${folder}/cuda")
  target_compile_features(${target} INTERFACE cuda_std_17)
  set_property(GLOBAL APPEND PROPERTY PTXSHIM_HEADERS ${target})
endfunction()

function(ptxshim_add_check target)
  cmake_parse_arguments(PARSE_ARGV 1 arg "ALL" "MATRIX" "SOURCES;OPTIONS")
  if(arg_UNPARSED_ARGUMENTS OR arg_KEYWORDS_MISSING_VALUES)
    message(FATAL_ERROR "ptxshim_add_check: cannot use ${arg_UNPARSED_ARGUMENTS} ${arg_KEYWORDS_MISSING_VALUES}")
  endif()
  if(CMAKE_VERSION VERSION_LESS 3.20 OR NOT CMAKE_GENERATOR MATCHES "Ninja|Makefiles")
    message(FATAL_ERROR "ptxshim_add_check needs CMake 3.20, and Ninja or Makefiles, for compile_commands.json")
  endif()
  find_program(PTXSHIM_EXECUTABLE ptxshim REQUIRED)

  if(arg_MATRIX)
    list(PREPEND arg_OPTIONS "--matrix=${arg_MATRIX}")
  endif()
  set(all "")
  if(arg_ALL)
    set(all ALL)
  endif()
  add_custom_target(${target} ${all}
    COMMAND "${PTXSHIM_EXECUTABLE}" check -p "${CMAKE_BINARY_DIR}" ${arg_SOURCES} ${arg_OPTIONS}
    WORKING_DIRECTORY "${CMAKE_CURRENT_SOURCE_DIR}"
    COMMENT "Checking CUDA files with ptxshim"
    USES_TERMINAL
    VERBATIM
  )
  set_property(GLOBAL APPEND PROPERTY PTXSHIM_CHECKS ${target})
  # Targets may still be added after this call.
  cmake_language(DEFER DIRECTORY "${CMAKE_SOURCE_DIR}" CALL _ptxshim_finish_checks)
endfunction()

function(_ptxshim_finish_checks)
  get_property(checks GLOBAL PROPERTY PTXSHIM_CHECKS)
  get_property(headers GLOBAL PROPERTY PTXSHIM_HEADERS)
  foreach(check IN LISTS checks)
    foreach(header IN LISTS headers)
      add_dependencies(${check} ${header})
    endforeach()
  endforeach()

  set(folders "${CMAKE_SOURCE_DIR}")
  while(folders)
    list(POP_FRONT folders folder)
    get_property(targets DIRECTORY "${folder}" PROPERTY BUILDSYSTEM_TARGETS)
    set_property(TARGET ${targets} PROPERTY EXPORT_COMPILE_COMMANDS ON)
    get_property(below DIRECTORY "${folder}" PROPERTY SUBDIRECTORIES)
    list(APPEND folders ${below})
  endwhile()
endfunction()
