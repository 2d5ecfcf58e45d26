find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)
pkg_check_modules(RE2 REQUIRED re2)

file(GLOB sources CONFIGURE_DEPENDS *.cc formats/*.cc)
sonde_library(sonde_profile
  SOURCES ${sources}
  PUBLIC sonde_base
  PRIVATE sonde_schema sonde_zlib ${RE2_LINK_LIBRARIES})
# Not RE2's own flags, which lower the language level.
target_include_directories(sonde_profile SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR} ${RE2_INCLUDE_DIRS})
