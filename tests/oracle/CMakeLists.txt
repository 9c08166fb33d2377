file(GLOB_RECURSE oracle_sources CONFIGURE_DEPENDS *.c)
add_executable(oracle ${oracle_sources})
target_include_directories(oracle PRIVATE .)
target_link_libraries(oracle test_support entail_db jansson)
if(NOT ENTAIL_SANITIZE)
  target_link_libraries(oracle jemalloc)
endif()

add_test(NAME oracle_written COMMAND oracle --histories 0 tests/oracle/histories tests/transcripts
         WORKING_DIRECTORY ${CMAKE_SOURCE_DIR})
add_test(NAME oracle_random COMMAND oracle --histories 100)
add_test(NAME oracle_finds_a_planted_fault COMMAND oracle --self-test)
