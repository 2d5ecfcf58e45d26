#!/usr/bin/env bash
# Starts a controller, an agent and two sample services on loopback, profiles the services and
# prints the result. Then it serves until Ctrl-C, or exits with --once.
#
# SONDE_BIN names a folder with the three programs, to use instead of installing and building.
set -euo pipefail

once=false
case "$*" in
  '') ;;
  --once) once=true ;;
  -h | --help) echo "Usage: $0 [--once]" && exit 0 ;;
  *) echo "Usage: $0 [--once]" >&2 && exit 2 ;;
esac

root=$(cd "$(dirname "$0")/.." && pwd)
# shellcheck source=ci/packages.sh
. "$root/ci/packages.sh"

say() { printf '==> %s\n' "$*" >&2; }

if [ -n "${SONDE_BIN:-}" ]; then
  bin=$(cd "$SONDE_BIN" && pwd)
else
  say "Building Sonde (a few minutes the first time)"
  install_build_packages "${DEMO_PACKAGES[@]}"
  "$root/ci/build.sh"
  bin=$root/build/bin
fi

work=$(mktemp -d -t sonde-demo.XXXXXX)
# The session selects processes by this prefix, so it matches nothing else on the machine.
prefix=${work##*.}

clean_up() {
  trap '' INT TERM HUP
  exec 9>&- # Stops the agent.
  if [ -n "${agent:-}" ]; then wait "$agent" || true; fi
  local job
  for job in $(jobs -pr); do kill "$job" 2>/dev/null || true; done
  wait
  rm -rf "$work"
}
trap clean_up EXIT
trap 'exit 130' INT
trap 'exit 143' TERM HUP

# wait_for PID COMMAND... waits until COMMAND succeeds. It fails if PID ends, or after a minute.
wait_for() {
  local pid=$1 deadline=$((SECONDS + 60))
  shift
  until "$@"; do
    [ -d "/proc/$pid" ] && [ "$SECONDS" -lt "$deadline" ] || return 1
    sleep 0.1
  done
}

give_up() {
  echo "The $1 did not start. Its log:" >&2
  cat "$work/$1.log" >&2
  exit 1
}

start_controller() {
  : >"$work/address"
  "$bin/sonde-controller" --data "$work/controller" --listen "127.0.0.1:$1" \
    >"$work/address" 2>"$work/controller.log" &
  controller=$!
  wait_for "$controller" grep -q https:// "$work/address"
}

# The agent runs as root, and sudo may want a password again by the time it has to stop. So a root
# shell stays beside it, which stops it and removes its files when our end of a pipe closes.
start_agent() {
  if [ "$(id -u)" -ne 0 ]; then
    say "The agent needs root to load BPF programs, so it runs through sudo"
    sudo true
  fi
  # shellcheck disable=SC2016  # The inner shell expands these.
  local keeper='
    trap : INT HUP
    data=$1 && shift
    "$@" --data "$data" &
    while read -r _; do :; done
    kill $! 2>/dev/null
    wait
    rm -rf "$data"'
  exec 9> >(
    trap '' INT
    as_root bash -c "$keeper" bash "$work/agent" "$bin/sonde-agent" --name demo \
      --controller "$SONDE_CONTROLLER" --token-file "$work/controller/agent.token" \
      >"$work/agent.log" 2>&1
  )
  agent=$!
  wait_for "$agent" agent_is_online
}

agent_is_online() { [[ $("$bin/sonde" agents --json) =~ \"online\":\ *true ]]; }

say "Building a C++ service without frame pointers and a Go service with pprof labels"
c++ -std=c++17 -O2 -fomit-frame-pointer -o "$work/$prefix-search" \
  "$root/examples/services/search.cc"
CGO_ENABLED=0 go build -o "$work/$prefix-billing" "$root/examples/services/billing.go"
"$work/$prefix-search" >/dev/null &
"$work/$prefix-billing" &

say "Starting a controller and an agent"
start_controller 7420 || start_controller 0 || give_up controller
SONDE_CONTROLLER=$(grep -o 'https://.*' "$work/address")
SONDE_TOKEN=$(cat "$work/controller/admin.token")
export SONDE_CONTROLLER SONDE_TOKEN
start_agent || give_up agent

say "Profiling both services for 5 seconds"
profile=$work/profile.sonde
session=$("$bin/sonde" session start --name "$prefix-*" --hz 499 --duration 5s \
  --wait --timeout 2m -o "$profile")

printf '\nThe hottest functions of both services, and the time of each:\n\n'
"$bin/sonde" top "$profile" --by comm --rows 15
printf '\nThe Go service alone, by its own label:\n\n'
"$bin/sonde" top "$profile" --where "comm=$prefix-billing" --by tenant --rows 5

printf '\nThe API is at %s/api/v1\n' "$SONDE_CONTROLLER"
# Plain HTTP, which the controller allows on loopback, spares the browser a certificate warning.
console=${SONDE_CONTROLLER/https:/http:}
link=$("$bin/sonde" console --controller "$console" --session "$session" 2>"$work/console.log") ||
  give_up console
printf 'The console is at %s/\n' "$console"
printf 'This link signs in once, within 15 minutes, and opens the flame graph:\n\n  %s\n' "$link"
if $once; then exit 0; fi

cat <<TEXT

Try it from another terminal:

  export PATH=$(printf %q "$bin"):\$PATH
  export SONDE_CONTROLLER=$SONDE_CONTROLLER SONDE_TOKEN=\$(cat $work/controller/admin.token)
  sonde console --controller $console   # another link
  sonde agents
  sonde session show $session
  sonde session get $session --where tenant=acme --format folded -o -
  sonde session start --name '$prefix-search' --duration 3s --wait -o search.pb.gz
  curl --cacert $work/controller/ca.pem -H "Authorization: Bearer \$SONDE_TOKEN" \\
    "\$SONDE_CONTROLLER/api/v1/sessions/$session/top?by=tenant"

Ctrl-C stops everything and removes $work.
TEXT
wait "$controller"
