file(GLOB crash_sources CONFIGURE_DEPENDS *.c)
add_executable(crash ${crash_sources})
target_link_libraries(crash test_support entail_request)

add_test(NAME crash_power COMMAND crash --only power --rounds 2)
add_test(NAME crash_io COMMAND crash --only io --rounds 2)
add_test(NAME crash_memory COMMAND crash --only memory --stride 7)
add_test(NAME crash_threads COMMAND crash --only threads --rounds 2)

# A suite that passed without these syncs would prove nothing.
foreach(syncs file directory commit)
  add_test(NAME crash_notices_no_${syncs}_sync COMMAND crash --only power --skip-syncs ${syncs})
  set_tests_properties(crash_notices_no_${syncs}_sync PROPERTIES PASS_REGULAR_EXPRESSION "FAILED: after a crash")
endforeach()
