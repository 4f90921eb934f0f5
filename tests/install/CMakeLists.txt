# A user's project, built against an installed tokentail.
cmake_minimum_required(VERSION 3.18)
project(example C)
find_package(tokentail 0.1 REQUIRED)
foreach(kind tokentail static)
  add_executable(with-${kind} example.c)
  target_link_libraries(with-${kind} tokentail::${kind})
endforeach()
