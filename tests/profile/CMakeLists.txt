find_package(rapidcheck REQUIRED)

sonde_library(sonde_test_profiles SOURCES examples.cc PUBLIC sonde_profile)
target_compile_options(sonde_test_profiles PRIVATE -O0)

sonde_test(profile_test
  SOURCES encoding_test.cc formats_test.cc graft_test.cc labels_test.cc property_test.cc
          totals_test.cc
  PRIVATE sonde_test_profiles sonde_schema rapidcheck)
