#!/usr/bin/env bash
# Usage: run.sh [--no-build] [--from FOLDER] [ID...] [jest options]
set -eu

ids=()
build=true
while (($#)); do
  case $1 in
    --no-build) build=false ;;
    --from) shift && set -- "--from=${1:?--from needs a folder}" "${@:2}" && continue ;;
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
export NEARHOP_RESULTS=$(mktemp -d)
trap 'rm -rf "$NEARHOP_RESULTS"' EXIT

status=0
test/cluster/sandbox.sh npm run -s jest -- --selectProjects controllers --env ./test/cluster/environment.js \
  --testTimeout 600000 --verbose --forceExit "$@" || status=$?
node test/controllers/table.js "$NEARHOP_RESULTS"
exit $status
