add_library(bench_harness STATIC harness/bench.c harness/digraph.c harness/samples.c)
target_include_directories(bench_harness PUBLIC .)
target_link_libraries(bench_harness PUBLIC entail_base)

# The server keeps its data under the build directory, since /tmp may be memory, where a sync costs nothing.
add_library(bench_sockets STATIC harness/connection.c harness/cores.c harness/exchange.c harness/loop.c
  harness/pairs.c harness/server_process.c harness/shop.c)
target_compile_definitions(bench_sockets PRIVATE BUILD_DIR="${CMAKE_BINARY_DIR}")
target_link_libraries(bench_sockets PUBLIC bench_harness entail_net jansson)

add_library(bench_engine STATIC harness/engine.c)
target_link_libraries(bench_engine PUBLIC bench_harness entail_db)

function(benchmark name)
  file(GLOB sources CONFIGURE_DEPENDS ${name}/*.c)
  add_executable(bench-${name} ${sources})
  target_link_libraries(bench-${name} ${ARGN})
  set_target_properties(bench-${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
  if(bench_sockets IN_LIST ARGN AND TARGET entail)
    add_dependencies(bench-${name} entail)
  endif()
endfunction()

benchmark(sessions bench_sockets)
target_compile_definitions(bench-sessions PRIVATE PACK_PATH="${CMAKE_SOURCE_DIR}/examples/voice-agent/pack.iql")
benchmark(interference bench_sockets)
benchmark(socket bench_sockets sqlite3)
benchmark(recursion bench_engine)
tune(bench-recursion)
benchmark(peers bench_engine)
tune(bench-peers)
