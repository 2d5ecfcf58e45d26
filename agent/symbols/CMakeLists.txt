find_library(LIBIBERTY iberty REQUIRED)
find_path(LIBIBERTY_INCLUDE_DIR demangle.h PATH_SUFFIXES libiberty REQUIRED)

sonde_library(sonde_symbols
  SOURCES kernel_symbols.cc plt.cc symbol_names.cc symbol_table.cc symbolizer.cc
  PUBLIC sonde_cfi sonde_runtimes
  PRIVATE ${LIBIBERTY})
target_include_directories(sonde_symbols SYSTEM PRIVATE ${LIBIBERTY_INCLUDE_DIR})
