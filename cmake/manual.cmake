# The man page and the completions, which the built program prints.
if(SKBUILD OR CMAKE_CROSSCOMPILING)
  return()
endif()

function(install_printed file folder)
  set(path ${PROJECT_BINARY_DIR}/printed/${file})
  add_custom_command(OUTPUT ${path} COMMAND tokentail ${ARGN} > ${path} DEPENDS tokentail)
  set(printed ${printed} ${path} PARENT_SCOPE)
  install(FILES ${path} DESTINATION ${folder})
endfunction()

file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/printed)
install_printed(tokentail.1 ${CMAKE_INSTALL_MANDIR}/man1 manual)
install_printed(tokentail ${CMAKE_INSTALL_DATADIR}/bash-completion/completions completion bash)
install_printed(_tokentail ${CMAKE_INSTALL_DATADIR}/zsh/site-functions completion zsh)
install_printed(tokentail.fish ${CMAKE_INSTALL_DATADIR}/fish/vendor_completions.d completion fish)
add_custom_target(manual ALL DEPENDS ${printed})
