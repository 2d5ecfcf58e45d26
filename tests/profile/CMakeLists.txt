find_package(rapidcheck REQUIRED)

sonde_library(sonde_test_profiles SOURCES examples.cc PUBLIC sonde_profile)
target_compile_options(sonde_test_profiles PRIVATE -O0)

file(GLOB sources CONFIGURE_DEPENDS *_test.cc)
sonde_test(profile_test
  SOURCES ${sources}
  PRIVATE sonde_test_profiles sonde_schema rapidcheck)
