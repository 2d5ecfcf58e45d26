find_package(SQLite3 REQUIRED)

sonde_library(sonde_base
  SOURCES clock.cc duration.cc file.cc log.cc mapped_file.cc random.cc result.cc sqlite.cc text.cc
          version.cc
  PUBLIC fmt::fmt Threads::Threads
  PRIVATE SQLite::SQLite3)
set_source_files_properties(version.cc PROPERTIES
  COMPILE_DEFINITIONS SONDE_VERSION="${PROJECT_VERSION}")
