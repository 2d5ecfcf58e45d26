# Bundles the console with Node and embeds it. Nothing is written outside the build folder.
find_program(NODE NAMES node nodejs)
find_program(NPM npm)
if(NOT NODE OR NOT NPM)
  message(FATAL_ERROR
    "sonde and sonde-controller embed the web console, whose build needs Node 18 or later and npm "
    "(on Debian: apt-get install nodejs npm). The agent and the SDK need neither: pass "
    "-DSONDE_BUILD_CONTROLLER=OFF -DSONDE_BUILD_CLI=OFF to build only those.")
endif()

set(from ${CMAKE_CURRENT_SOURCE_DIR})
set(work ${CMAKE_CURRENT_BINARY_DIR}/work)
set(dist ${CMAKE_CURRENT_BINARY_DIR}/dist)
set(digest ${CMAKE_CURRENT_BINARY_DIR}/console_digest.h)

# These copies are touched only when their contents change, so a checkout does not reinstall.
configure_file(package.json ${work}/package.json COPYONLY)
configure_file(package-lock.json ${work}/package-lock.json COPYONLY)
add_custom_command(OUTPUT ${work}/installed
  COMMAND ${NPM} ci --omit=dev --ignore-scripts --prefer-offline --no-audit --no-fund --loglevel=error
  COMMAND ${CMAKE_COMMAND} -E touch installed
  DEPENDS ${work}/package-lock.json
  WORKING_DIRECTORY ${work}
  COMMENT "Installing the console's packages"
  VERBATIM)

# Node looks for packages beside the sources, so those are copied to where the packages are.
file(GLOB_RECURSE sources CONFIGURE_DEPENDS src/*)
add_custom_command(OUTPUT ${digest}
  COMMAND ${CMAKE_COMMAND} -E rm -rf src ${dist}
  COMMAND ${CMAKE_COMMAND} -E copy_directory ${from}/src src
  COMMAND ${CMAKE_COMMAND} -E copy ${from}/build.mjs ${from}/tsconfig.json .
  COMMAND ${NODE} build.mjs ${dist}
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${dist} -DHEADER=${digest} -P ${from}/digest.cmake
  DEPENDS ${work}/installed build.mjs tsconfig.json digest.cmake ${sources}
  WORKING_DIRECTORY ${work}
  COMMENT "Bundling the console"
  VERBATIM)

find_package(OpenSSL 3 REQUIRED)
file(GLOB sources CONFIGURE_DEPENDS *.cc)
sonde_library(sonde_console
  SOURCES ${sources} ${digest}
  PUBLIC sonde_profile
  PRIVATE OpenSSL::Crypto)
target_include_directories(sonde_console PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
