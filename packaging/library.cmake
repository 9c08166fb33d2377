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
