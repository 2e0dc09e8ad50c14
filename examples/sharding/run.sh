#!/usr/bin/env bash
# Starts two throwaway shards and their coordinator, and runs a command (psql by default) on that.
# Usage: examples/sharding/run.sh [COMMAND [ARGUMENT...]]
set -euo pipefail
here=$(dirname "$0")
# shellcheck source=scripts/lib/sandbox.sh
source "$here/../../scripts/lib/sandbox.sh"

run_file() { psql --quiet --output /dev/null --set ON_ERROR_STOP=1 --file "$here/$1" "${@:2}"; }

need_build_packages
open_sandbox
start_server
run_file coordinator.sql
for shard in 0 1; do
  home=$sandbox/shard$shard
  as_server_user mkdir "$home"
  (sandbox=$home start_server)
  run_file shard.sql --host "$home"
  run_file add_shard.sql -v shard=$shard -v shards=2 -v host="$home" -v port=5432 -v dbname=postgres
done
"${@:-psql}"
