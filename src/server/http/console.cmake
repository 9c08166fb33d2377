# Builds the console's bundle into the server. `make` puts it in console/dist, for all build folders; with none
# there, the server shows a plain page. The assembler reads the files, which takes no time.
option(ENTAIL_CONSOLE "Build console/dist into the server" ON)
set(console_paths "")
if(ENTAIL_CONSOLE)
  file(GLOB console_paths CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/console/dist/[a-z]*)
endif()
set(console_data "")
set(console_list "")
foreach(path IN LISTS console_paths)
  get_filename_component(name "${path}" NAME)
  string(MAKE_C_IDENTIFIER "console_file_${name}" symbol)
  string(APPEND console_data
    "__asm__(\".pushsection .rodata\\n${symbol}: .incbin \\\"${path}\\\"\\n${symbol}_end:\\n.popsection\");\n"
    "extern const char ${symbol}[], ${symbol}_end[];\n")
  string(APPEND console_list "    {\"${name}\", ${symbol}, ${symbol}_end},\n")
endforeach()
set(console_source ${PROJECT_BINARY_DIR}/documents/console_files.c)
file(CONFIGURE OUTPUT ${console_source} @ONLY CONTENT
  "#include \"server/http/console.h\"\n${console_data}const ConsoleFile console_files[] = {\n${console_list}    {0}};\n")
target_sources(entail_server PRIVATE ${console_source})
# Link-time optimization does not see the symbols that assembly defines.
set_source_files_properties(${console_source} PROPERTIES COMPILE_OPTIONS -fno-lto OBJECT_DEPENDS "${console_paths}")
