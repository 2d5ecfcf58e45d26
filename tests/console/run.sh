#!/usr/bin/env bash
# Runs the console's tests with the programs in $SONDE_BIN, or else in build/bin.
# Usage: tests/console/run.sh [PLAYWRIGHT_OPTION...]
set -euo pipefail
cd "$(dirname "$0")/../.."

if ! command -v chromium >/dev/null; then
  echo "SKIPPED: needs chromium on the PATH"
  exit 77
fi
if [ ! -x console/node_modules/.bin/playwright ]; then
  echo "Playwright is not installed. Run ci/test.sh, or npm ci in console/." >&2
  exit 1
fi
[ -z "${SONDE_BIN:-}" ] || SONDE_BIN=$(realpath "$SONDE_BIN")
exec npm --prefix console test --silent -- "$@"
