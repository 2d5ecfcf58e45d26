#!/usr/bin/env bash
# Installs what is missing and builds the programs into build/bin, optimized.
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=ci/packages.sh
. ci/packages.sh

# shellcheck disable=SC2119  # It needs no further packages.
install_build_packages
[ -f build/build.ninja ] || cmake --preset release >&2
cmake --build build --target sonde_programs >&2
