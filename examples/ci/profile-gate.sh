#!/bin/sh
# Records two commands, and fails if the second is worse. Exits as `sonde check` does.
# Usage: profile-gate.sh 'BASE COMMAND' 'NEW COMMAND' [FLAGS OF sonde check]
set -eu
[ $# -ge 2 ] || { echo "usage: $0 'BASE COMMAND' 'NEW COMMAND' [FLAGS]" >&2; exit 2; }
sonde=${SONDE:-sonde}
base=$1
new=$2
shift 2
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT

# A command's own exit code must not be taken for a verdict.
"$sonde" record --hz 999 -o "$folder/base.sonde" -- sh -c "$base" >&2 || exit 1
"$sonde" record --hz 999 -o "$folder/new.sonde" -- sh -c "$new" >&2 || exit 1
"$sonde" check "$folder/base.sonde" "$folder/new.sonde" --format markdown "$@"
