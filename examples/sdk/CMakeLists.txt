# Builds the C and C++ examples against an installed SDK, or against one that it fetches:
#   cmake -B build -DCMAKE_PREFIX_PATH=/usr/local
#   cmake -B build -DSONDE_REPOSITORY=file:///path/to/sonde -DSONDE_TAG=main
cmake_minimum_required(VERSION 3.22)
project(sonde_examples LANGUAGES C CXX)

if(SONDE_REPOSITORY)
  include(FetchContent)
  FetchContent_Declare(sonde GIT_REPOSITORY ${SONDE_REPOSITORY} GIT_TAG ${SONDE_TAG})
  FetchContent_MakeAvailable(sonde)
else()
  find_package(sonde REQUIRED)
endif()

add_executable(local_recording local_recording.c)
target_link_libraries(local_recording PRIVATE sonde::sonde)

add_executable(service service.cc)
target_link_libraries(service PRIVATE sonde::sonde)
