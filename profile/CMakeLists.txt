find_path(PROTOZERO_INCLUDE_DIR protozero/pbf_writer.hpp REQUIRED)
pkg_check_modules(RE2 REQUIRED re2)

sonde_library(sonde_profile
  SOURCES bounds.cc builder.cc copier.cc decode.cc encode.cc filter.cc function_tree.cc graft.cc
          groups.cc label_table.cc labels.cc merge.cc profile.cc quality.cc selector.cc top.cc
          top_text.cc tree_json.cc truncate.cc value_text.cc view.cc
          formats/folded.cc formats/format.cc formats/pprof.cc
  PUBLIC sonde_base
  PRIVATE sonde_schema sonde_zlib ${RE2_LINK_LIBRARIES})
# Not RE2's own flags, which lower the language level.
target_include_directories(sonde_profile SYSTEM PRIVATE ${PROTOZERO_INCLUDE_DIR} ${RE2_INCLUDE_DIRS})
