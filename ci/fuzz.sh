#!/usr/bin/env bash
# Installs what is missing, builds the fuzz targets and runs them side by side. Each goes on from its
# corpus in build-fuzz/runs/TARGET, where its log and any input that failed are too.
# Usage: ci/fuzz.sh [SECONDS [TARGET...]]
set -euo pipefail
cd "$(dirname "$0")/.."
# shellcheck source=ci/packages.sh
. ci/packages.sh

seconds=${1:-600}
if ! [[ $seconds =~ ^[1-9][0-9]*$ ]]; then
  echo "Usage: ci/fuzz.sh [SECONDS [TARGET...]]" >&2
  exit 2
fi
targets=("${@:2}")
if [ ${#targets[@]} -eq 0 ]; then
  for source in tests/fuzz/*_fuzzer.cc; do targets+=("$(basename "$source" _fuzzer.cc)"); done
fi

install_build_packages golang-go
install_packages "libclang-rt-$(clang -dumpversion | cut -d. -f1)-dev"
[ -f build-fuzz/build.ninja ] || cmake --preset fuzz >&2
cmake --build build-fuzz --target "${targets[@]/%/_fuzzer}" >&2

fuzz() {
  local folder=build-fuzz/runs/$1 status=0 TIMEFORMAT='%0R s, of CPU %0U s user and %0S s system'
  tests/fuzz/seeds.sh "$1" "$folder/seeds"
  mkdir -p "$folder/corpus"
  # libFuzzer would cut inputs at 1 MB, which is less than a Go program.
  local options=(-max_len=16384)
  [ "$1" != gopclntab ] || options=(-max_len=4194304 -cross_over=0 -reload=0 -rss_limit_mb=4096)
  { time "build-fuzz/tests/fuzz/$1_fuzzer" "${options[@]}" -max_total_time="$seconds" -timeout=20 \
    -malloc_limit_mb=256 -artifact_prefix="$folder/" "$folder/corpus" "$folder/seeds" \
    >"$folder/log" 2>&1 || status=$?; } 2>"$folder/time"
  if [ $status -ne 0 ]; then
    tail -n 60 "$folder/log" >&2
    echo "$1: failed; see $folder/log" >&2
    return 1
  fi
  echo "$1: $(sed -nE 's/^#([0-9]+)\s+DONE +cov: ([0-9]+).*/\1 inputs, \2 edges/p' "$folder/log")" \
    "in $(<"$folder/time")"
}

pids=()
for target in "${targets[@]}"; do
  fuzz "$target" &
  pids+=($!)
done
status=0
for pid in "${pids[@]}"; do wait "$pid" || status=1; done
exit $status
