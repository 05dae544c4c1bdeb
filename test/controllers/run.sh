#!/usr/bin/env bash
# Usage: run.sh [--no-build] [--from FOLDER] [--record] [ID...] [jest options]
set -eu

ids=()
build=true
record=false
while (($#)); do
  case $1 in
    --no-build) build=false ;;
    --record) record=true ;;
    --from) set -- "$1=${2:?$1 needs a folder}" "${@:3}" && continue ;;
    # npm runs scripts from the checkout, and says in INIT_CWD where it was called.
    --from=*) NEARHOP_CONTROLLERS_FROM=$(cd "${INIT_CWD:-.}" && realpath -e "${1#--from=}") ;;
    -*) break ;;
    *) ids+=("$1") ;;
  esac
  shift
done
export NEARHOP_CONTROLLERS="${ids[*]}" NEARHOP_CONTROLLERS_FROM

cd "$(dirname "$0")/../.."
if $build; then npm run -s build; fi
if $record; then
  export NEARHOP_RESULTS=$PWD/test/results
else
  NEARHOP_RESULTS=$(mktemp -d)
  export NEARHOP_RESULTS
  trap 'rm -rf "$NEARHOP_RESULTS"' EXIT
fi

status=0
test/cluster/sandbox.sh npm run -s jest -- --selectProjects controllers --env ./test/cluster/environment.js \
  --testTimeout 600000 --verbose --forceExit "$@" || status=$?
if $record; then node test/results/main.js; else node test/results/main.js "$NEARHOP_RESULTS"; fi
exit $status
