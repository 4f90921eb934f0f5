# Turns web/ into C strings. Included, it adds the rule; run by `cmake -P`, it is the rule.
get_filename_component(web ${CMAKE_CURRENT_LIST_DIR}/../web ABSOLUTE)
# The page has one script, so these share a scope, in this order.
set(scripts format dom chart timeline gaps replay sessions trials sweep overview episodes replicas failures notes main)
list(TRANSFORM scripts REPLACE ".+" "${web}/\\0.js")

if(NOT CMAKE_SCRIPT_MODE_FILE)
  set(web_source ${PROJECT_BINARY_DIR}/web_files.c)
  add_custom_command(OUTPUT ${web_source} VERBATIM
                     COMMAND ${CMAKE_COMMAND} -Doutput=${web_source} -P ${CMAKE_CURRENT_LIST_FILE}
                     DEPENDS ${CMAKE_CURRENT_LIST_FILE} ${web}/page.html ${web}/page.css ${scripts})
  return()
endif()

function(embed name)
  string(APPEND source "const unsigned char ${name}[] = {\n")
  foreach(file ${ARGN})
    file(READ ${file} hex HEX)
    string(REGEX REPLACE "(..)" "0x\\1," bytes "${hex}")
    string(REPLACE "0x0a," "0x0a,\n" bytes "${bytes}")
    string(APPEND source "${bytes}")
  endforeach()
  set(source "${source}0};\n" PARENT_SCOPE)
endfunction()

set(source "#include \"page/web_files.h\"\n")
embed(tt_web_html ${web}/page.html)
embed(tt_web_style ${web}/page.css)
embed(tt_web_script ${scripts})
file(WRITE ${output} "${source}")
