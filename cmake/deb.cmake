# The Debian package, which scripts/deb builds.
if(SKBUILD OR APPLE)
  return()
endif()
install(FILES LICENSE DESTINATION ${CMAKE_INSTALL_DOCDIR} RENAME copyright)

set(CPACK_GENERATOR DEB)
set(CPACK_STRIP_FILES ON)
set(CPACK_PACKAGE_CONTACT "The tokentail authors")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "measures how a language model streams, and says why it is slow")
set(CPACK_DEBIAN_PACKAGE_DESCRIPTION "The tokentail command, its drivers, and libtokentail with its header.")
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION utils)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS ON)
set(CPACK_DEBIAN_PACKAGE_GENERATE_SHLIBS_POLICY ">=")
# dpkg-shlibdeps cannot see the libraries that are loaded when a run needs them.
# The t64 packages provide these names.
set(CPACK_DEBIAN_PACKAGE_DEPENDS "libcurl4 (>= 7.80) | libcurl3-gnutls (>= 7.80), libssl3")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "ca-certificates, libnghttp2-14, libpcap0.8, libzstd1, zlib1g")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "python3 (>= 3.10), libjpeg62-turbo | libjpeg-turbo8, libpng16-16, libsndfile1")
include(CPack)
