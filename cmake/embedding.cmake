# libsonde must not meet its host's libraries: linked dynamically, it would call a program's own
# sqlite3_open. So it gets hidden static copies, while our programs use the system's shared ones.

# sonde_embeddable(NAME SHARED target... ARCHIVES library...) is a target that links one or the
# other, by whether the final target has the property SONDE_EMBEDDED.
function(sonde_embeddable name)
  cmake_parse_arguments(PARSE_ARGV 1 ARG "" "" "SHARED;ARCHIVES")
  add_library(${name} INTERFACE)
  set(embedded "$<BOOL:$<TARGET_PROPERTY:SONDE_EMBEDDED>>")
  foreach(library ${ARG_SHARED})
    target_link_libraries(${name} INTERFACE "$<$<NOT:${embedded}>:${library}>")
  endforeach()
  if(NOT SONDE_BUILD_SDK)
    return()
  endif()
  foreach(library ${ARG_ARCHIVES})
    find_library(ARCHIVE_${library} lib${library}.a REQUIRED)
    target_link_libraries(${name} INTERFACE "$<${embedded}:${ARCHIVE_${library}}>")
  endforeach()
endfunction()

find_package(OpenSSL 3 REQUIRED)
find_package(SQLite3 REQUIRED)
find_package(ZLIB REQUIRED)
pkg_check_modules(ZSTD REQUIRED IMPORTED_TARGET libzstd)

sonde_embeddable(sonde_openssl SHARED OpenSSL::SSL OpenSSL::Crypto ARCHIVES ssl crypto)
sonde_embeddable(sonde_sqlite SHARED SQLite::SQLite3 ARCHIVES sqlite3)
sonde_embeddable(sonde_zlib SHARED ZLIB::ZLIB ARCHIVES z)
sonde_embeddable(sonde_zstd SHARED PkgConfig::ZSTD ARCHIVES zstd)
