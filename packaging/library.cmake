# libentail, static and shared, from the objects that the server is linked from.

# Sorts all that `target` links to into library_layers, each before those that it needs, and library_needs.
function(gather_links target)
  get_target_property(links ${target} INTERFACE_LINK_LIBRARIES)
  list(REMOVE_ITEM library_layers ${target})
  list(APPEND library_layers ${target})
  foreach(link ${links})
    if(TARGET ${link})
      gather_links(${link})
    elseif(NOT link IN_LIST library_needs)
      list(APPEND library_needs ${link})
    endif()
  endforeach()
  set(library_layers ${library_layers} PARENT_SCOPE)
  set(library_needs ${library_needs} PARENT_SCOPE)
endfunction()
gather_links(entail_api)

# With hidden symbols this is the code that an executable gets anyway, so the server pays nothing for it.
set_target_properties(${library_layers} PROPERTIES
  POSITION_INDEPENDENT_CODE ON C_VISIBILITY_PRESET hidden CXX_VISIBILITY_PRESET hidden)

# Here it is only checked. Its test builds it against the installed library.
add_library(embed_example OBJECT examples/embed/reorder.c)

# The layers become one object, in which every symbol but the API's is local. An archive of the layers themselves
# would clash with a program's own `map_get`. Their plain code is used, so nothing is compiled again.
set(library_object ${CMAKE_BINARY_DIR}/libentail.o)
list(TRANSFORM library_layers REPLACE ".+" "$<TARGET_FILE:\\0>" OUTPUT_VARIABLE archives)
list(POP_FRONT archives api_archive)
add_custom_command(OUTPUT ${library_object} DEPENDS ${library_layers} VERBATIM
  COMMAND ${CMAKE_C_COMPILER} -r -nostdlib -fno-lto -Wl,--force-group-allocation -o ${library_object}.all
    -Wl,--whole-archive ${api_archive} -Wl,--no-whole-archive ${archives}
  # C++'s "unique" symbols can be made local only once they are weak.
  COMMAND ${CMAKE_OBJCOPY} --wildcard --weaken-symbol=_Z* --remove-section=.gnu.lto_*
    --remove-section=.gnu.debuglto_* ${library_object}.all
  COMMAND ${CMAKE_OBJCOPY} --wildcard --keep-global-symbol=entail_* ${library_object}.all ${library_object}
  COMMAND ${CMAKE_COMMAND} -E rm ${library_object}.all)
add_custom_target(library_object DEPENDS ${library_object})

add_library(library_static STATIC ${library_object})
add_library(library_shared SHARED ${library_object})
set_target_properties(library_static library_shared PROPERTIES OUTPUT_NAME entail LINKER_LANGUAGE CXX)
add_dependencies(library_static library_object)
add_dependencies(library_shared library_object)
# The API only grows, so the number in the soname never changes.
set_target_properties(library_shared PROPERTIES SOVERSION 0)
target_link_libraries(library_shared PRIVATE ${library_needs})
target_link_options(library_shared PRIVATE
  LINKER:--version-script=${CMAKE_SOURCE_DIR}/packaging/entail.map LINKER:-z,relro,-z,now)
if(NOT ENTAIL_SANITIZE)
  target_link_options(library_shared PRIVATE LINKER:--no-undefined)
endif()
