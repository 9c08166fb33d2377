# Builds the API's descriptions into the server: each file becomes a list of its bytes, for routes.c.
set(documents ${PROJECT_BINARY_DIR}/documents)

# The protocol's page is there without the console too, so it is rendered by a tool that needs no Node.
find_program(CMARK_GFM cmark-gfm REQUIRED)
execute_process(COMMAND ${CMARK_GFM} --extension table ${PROJECT_SOURCE_DIR}/docs/protocol.md
                OUTPUT_VARIABLE protocol_html COMMAND_ERROR_IS_FATAL ANY)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/docs/protocol.md)
# The manual's other pages are not served, and headings have no anchors, so such links show as plain text.
string(REGEX REPLACE "<a href=\"[^\":]*\">" "<a>" protocol_html "${protocol_html}")
configure_file(${CMAKE_CURRENT_LIST_DIR}/protocol.html.in ${documents}/protocol.html @ONLY)

set(descriptions ${PROJECT_SOURCE_DIR}/docs/api/asyncapi.yaml ${PROJECT_SOURCE_DIR}/docs/api/openapi.yaml)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${descriptions})
foreach(path ${descriptions} ${documents}/protocol.html)
  get_filename_component(name ${path} NAME)
  file(READ ${path} digits HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${digits})
  file(CONFIGURE OUTPUT ${documents}/${name}.inc CONTENT "${bytes}\n")
endforeach()
target_include_directories(entail_server PRIVATE ${documents})
include(${CMAKE_CURRENT_LIST_DIR}/console.cmake)
