# The drivers: programs that run a model in their own process. tokentail looks for them in drivers/ beside
# itself, and in ../libexec/tokentail.
set(destination libexec/tokentail)

foreach(script tokentail_driver.py mlx_driver.py llama_cpp_driver.py)
  configure_file(${script} ${script} COPYONLY)
  install(FILES ${script} DESTINATION ${destination})
endforeach()

option(TT_LIBLLAMA "Build the libllama driver if llama.cpp is found" ON)
if(NOT TT_LIBLLAMA)
  return()
endif()

# LLAMA_ROOT, unlike CMAKE_PREFIX_PATH, does not also draw libcurl and the rest from that prefix.
set(hints HINTS ${LLAMA_ROOT} $ENV{LLAMA_ROOT})
find_path(LLAMA_HEADERS llama.h ${hints} PATH_SUFFIXES include)
find_path(GGML_HEADERS ggml-backend.h ${hints} PATH_SUFFIXES include)
find_library(LLAMA_LIBRARY llama ${hints} PATH_SUFFIXES lib lib64 llama)
find_library(GGML_LIBRARY ggml ${hints} PATH_SUFFIXES lib lib64)
find_library(GGML_BASE_LIBRARY ggml-base ${hints} PATH_SUFFIXES lib lib64)
if(NOT (LLAMA_HEADERS AND GGML_HEADERS AND LLAMA_LIBRARY AND GGML_LIBRARY AND GGML_BASE_LIBRARY))
  message(STATUS "No libllama driver: llama.cpp was not found; LLAMA_ROOT can name its prefix")
  return()
endif()
file(STRINGS ${LLAMA_HEADERS}/llama.h is_recent REGEX "flash_attn_type")
if(NOT is_recent)
  message(STATUS "No libllama driver: the llama.cpp in ${LLAMA_HEADERS} is older than September 2025")
  return()
endif()

file(GLOB llama_sources CONFIGURE_DEPENDS llama/*.c)
add_executable(tokentail-libllama ${llama_sources})
target_include_directories(tokentail-libllama SYSTEM PRIVATE ${LLAMA_HEADERS} ${GGML_HEADERS})
target_link_libraries(tokentail-libllama PRIVATE core ${LLAMA_LIBRARY} ${GGML_LIBRARY} ${GGML_BASE_LIBRARY})
set_target_properties(tokentail-libllama PROPERTIES INSTALL_RPATH_USE_LINK_PATH ON)
install(TARGETS tokentail-libllama DESTINATION ${destination})
add_dependencies(tokentail tokentail-libllama)
