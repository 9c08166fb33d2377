# What `cmake --install` copies. No installed file names the prefix, so one build serves any prefix and may be moved.
include(CMakePackageConfigHelpers)

file(STRINGS include/entail.h version REGEX "^#define ENTAIL_VERSION ")
string(REGEX MATCH "[0-9.]+" version ${version})
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS include/entail.h)
set(made ${CMAKE_BINARY_DIR}/packaging)

# The C++ runtime is for the libraries that are written in C++, and a C compiler does not add it.
set(static_needs ${library_needs} stdc++)
list(REMOVE_ITEM static_needs m pthread)
list(APPEND static_needs m pthread)
list(JOIN static_needs " -l" static_flags)
configure_file(packaging/entail.pc.in ${made}/entail.pc @ONLY)
configure_file(packaging/EntailConfig.cmake.in ${made}/EntailConfig.cmake @ONLY)
write_basic_package_version_file(${made}/EntailConfigVersion.cmake VERSION ${version} COMPATIBILITY AnyNewerVersion)

set(described ${made}/entail.1 ${made}/entail.bash ${made}/_entail ${made}/entail.fish)
add_custom_command(OUTPUT ${described} DEPENDS entail packaging/describe-commands packaging/entail.1.in VERBATIM
  COMMAND ${CMAKE_SOURCE_DIR}/packaging/describe-commands $<TARGET_FILE:entail> ${made})
add_custom_target(installable ALL DEPENDS ${described})
add_dependencies(installable entail library_static library_shared)

install(TARGETS entail library_static library_shared RUNTIME DESTINATION bin LIBRARY DESTINATION lib
  ARCHIVE DESTINATION lib)
install(FILES include/entail.h DESTINATION include)
install(FILES ${made}/entail.pc DESTINATION lib/pkgconfig)
install(FILES ${made}/EntailConfig.cmake ${made}/EntailConfigVersion.cmake DESTINATION lib/cmake/Entail)
install(FILES ${made}/entail.1 DESTINATION share/man/man1)
install(FILES ${made}/entail.bash DESTINATION share/bash-completion/completions RENAME entail)
install(FILES ${made}/_entail DESTINATION share/zsh/site-functions)
install(FILES ${made}/entail.fish DESTINATION share/fish/vendor_completions.d)
install(FILES README.md CHANGELOG.md LICENSE DESTINATION share/doc/entail)
install(DIRECTORY docs DESTINATION share/doc/entail)
install(DIRECTORY examples/embed DESTINATION share/doc/entail/examples)
