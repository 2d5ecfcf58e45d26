#!/usr/bin/env bash
# Runs the Go tests with each Go release, installing it if it is missing. Needs root.
# Usage: ci/go_matrix.sh [RELEASE...]
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=ci/packages.sh
. ci/packages.sh

releases=("$@")
[ $# -gt 0 ] || releases=(1.17 1.18 1.19 1.20 1.21 1.22 1.23 1.24 1.25 1.26)
if [ "$(id -u)" -ne 0 ]; then
  echo "The Go matrix records with BPF, so it needs root." >&2
  exit 1
fi

install_build_packages "${TEST_PACKAGES[@]}"
cmake --preset release -DSONDE_BUILD_TESTS=ON
cmake --build build --target runtimes_test go_record_test

results=()
status=0
for release in "${releases[@]}"; do
  if install_go "$release" && SONDE_TEST_GO=$release ctest --test-dir build --output-on-failure \
    --no-tests=error --parallel "$(nproc)" --tests-regex '^(runtimes_test|go_record_test):'; then
    results+=("Go $release: passed")
  else
    results+=("Go $release: FAILED")
    status=1
  fi
done
printf '%s\n' "${results[@]}"
exit "$status"
