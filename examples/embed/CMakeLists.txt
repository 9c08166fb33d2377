cmake_minimum_required(VERSION 3.20)
project(reorder C)

find_package(Entail 0.1 REQUIRED)

add_executable(reorder reorder.c)
target_link_libraries(reorder Entail::entail)

add_executable(reorder_static reorder.c)
target_link_libraries(reorder_static Entail::entail_static)
