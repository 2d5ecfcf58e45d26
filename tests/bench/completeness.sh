#!/usr/bin/env bash
# Installs the programs that completeness_bench records, builds it and runs it. Run as root.
# Usage: tests/bench/completeness.sh [--sonde-only] [WORKLOAD...]
set -euo pipefail
cd "$(dirname "$0")/../.."
# shellcheck source=ci/packages.sh
. ci/packages.sh

install_build_packages "${TEST_PACKAGES[@]}" linux-perf libc6-dbg xz-utils git
cmake --preset release -DSONDE_BUILD_TESTS=ON >&2
cmake --build build --target completeness_bench >&2
exec build/bench/completeness_bench "$@"
