file(GLOB cliffs_sources CONFIGURE_DEPENDS *.c)
add_executable(cliffs ${cliffs_sources} ../oracle/model/region.c)
target_include_directories(cliffs PRIVATE ../oracle)
target_link_libraries(cliffs test_support entail_request)
# Tiny thresholds choose methods where they do not pay.
if(NOT ENTAIL_TINY_THRESHOLDS)
  add_test(NAME cliffs_slice COMMAND cliffs --cases 42)
endif()
