# libtokentail. Its own sources and what they use of `core` are linked into one object whose only global
# symbols are the public ones; the shared and the static library are both that object.
include(CMakePackageConfigHelpers)

file(GLOB library_sources CONFIGURE_DEPENDS src/library/*.c)
add_library(library_parts OBJECT ${library_sources})
target_include_directories(library_parts PRIVATE src include)
foreach(target core library_parts)
  set_target_properties(${target} PROPERTIES POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden)
  target_compile_options(${target} PRIVATE -ffunction-sections -fdata-sections -fno-lto)
endforeach()

set(object ${PROJECT_BINARY_DIR}/libtokentail.o)
set(link ${CMAKE_C_COMPILER} -r -nostdlib -o ${object} $<TARGET_OBJECTS:library_parts> $<TARGET_FILE:core>)
if(APPLE)
  # Apple's linker hides the rest unasked, but drops no dead code at this step, and some of that calls jansson.
  find_library(jansson_library jansson HINTS ${LIBS_LIBRARY_DIRS} REQUIRED)
  set(library_needs ${jansson_library})
  set(steps COMMAND ${link})
else()
  set(library_needs -pthread -lm)
  set(steps COMMAND ${link} -Wl,--gc-sections,--gc-keep-exported,-u,tokentail_open
            COMMAND ${CMAKE_OBJCOPY} --localize-hidden --strip-unneeded ${object})
endif()
add_custom_command(OUTPUT ${object} ${steps} DEPENDS library_parts $<TARGET_OBJECTS:library_parts> core
                   COMMAND_EXPAND_LISTS VERBATIM)
add_custom_target(library_object DEPENDS ${object})

add_library(tokentail_shared SHARED ${object})
add_library(tokentail_static STATIC ${object})
foreach(target tokentail_shared tokentail_static)
  add_dependencies(${target} library_object)
  set_target_properties(${target} PROPERTIES OUTPUT_NAME tokentail LINKER_LANGUAGE C)
  target_link_libraries(${target} PRIVATE ${library_needs})
  target_include_directories(${target} INTERFACE $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>
                                                 $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
endforeach()
if(NOT APPLE AND NOT TT_SANITIZE)
  target_link_options(tokentail_shared PRIVATE -Wl,--no-undefined)
endif()

if(SKBUILD)
  # A wheel holds no links, and the Python package needs only this.
  install(TARGETS tokentail_shared LIBRARY DESTINATION lib)
  return()
endif()

set_target_properties(tokentail_shared PROPERTIES EXPORT_NAME tokentail VERSION ${PROJECT_VERSION} SOVERSION 0)
set_target_properties(tokentail_static PROPERTIES EXPORT_NAME static)
set(package_dir ${CMAKE_INSTALL_LIBDIR}/cmake/tokentail)
install(TARGETS tokentail_shared tokentail_static EXPORT tokentail)
install(FILES include/tokentail.h TYPE INCLUDE)
install(EXPORT tokentail NAMESPACE tokentail:: FILE tokentailConfig.cmake DESTINATION ${package_dir})
write_basic_package_version_file(tokentailConfigVersion.cmake COMPATIBILITY SameMajorVersion)
install(FILES ${PROJECT_BINARY_DIR}/tokentailConfigVersion.cmake DESTINATION ${package_dir})

file(RELATIVE_PATH pc_to_include ${CMAKE_INSTALL_FULL_LIBDIR}/pkgconfig ${CMAKE_INSTALL_FULL_INCLUDEDIR})
list(JOIN library_needs " " pc_private)
configure_file(cmake/tokentail.pc.in tokentail.pc @ONLY)
install(FILES ${PROJECT_BINARY_DIR}/tokentail.pc DESTINATION ${CMAKE_INSTALL_LIBDIR}/pkgconfig)
