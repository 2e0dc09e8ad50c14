# shellcheck shell=bash
# A temporary directory that holds a private copy of the server with hellpk installed, and the
# clusters made from it. It is removed on any exit.

# shellcheck source=scripts/lib/setup.sh
source "$(dirname "${BASH_SOURCE[0]}")/setup.sh"

# The server refuses to run as root.
as_server_user() {
  if ((EUID == 0)); then
    (cd "$sandbox" && HOME=$sandbox USER=postgres LOGNAME=postgres \
      setpriv --reuid postgres --regid postgres --clear-groups "$@")
  else
    (cd "$sandbox" && "$@")
  fi
}

give_to_server_user() {
  ((EUID != 0)) || chown -hR postgres: "$@"
}

remove_sandbox() {
  trap '' INT TERM HUP
  local pid_file
  while IFS= read -r -d '' pid_file; do
    as_server_user pg_ctl stop --silent --mode immediate --pgdata "${pid_file%/*}" 2>/dev/null || true
  done < <(find "$sandbox" -name postmaster.pid -print0)
  rm -rf "$sandbox"
}

# Builds and installs hellpk for $pg_version, whose programs are then in $server_bin.
install_server() {
  find_server
  say "Building hellpk for PostgreSQL $pg_version"
  # The cached servers are already private. Debian's is copied, which works because it finds
  # its files relative to its own executable.
  local stage='' directory
  [[ $pg_version != "$debian_version" ]] || stage=$sandbox/server
  make_for_server install DESTDIR="$stage" "$@"
  server_bin=$stage$("$pg_config" --bindir)
  [[ $stage ]] || return 0
  cp -n "$("$pg_config" --bindir)"/{postgres,initdb,psql,pgbench,vacuumdb,pg_*} "$server_bin"
  for directory in "$("$pg_config" --pkglibdir)" "$("$pg_config" --sharedir)"; do
    find "$directory" -mindepth 1 -maxdepth 1 ! -name bitcode ! -name man \
      -exec cp -rsn -t "$stage$directory" {} +
  done
}

# Arguments go to make.
open_sandbox() {
  # The caller's connection settings could lead to a real database.
  local name
  for name in "${!PG@}"; do
    [[ $name == PG_VERSION ]] || unset "$name"
  done
  export LC_ALL=C.UTF-8 PSQLRC=/dev/null
  umask 022

  sandbox=$(mktemp -d /tmp/hellpk.XXXXXX)
  trap remove_sandbox EXIT
  trap 'exit 130' INT
  trap 'exit 143' TERM HUP
  install_server "$@"
  export PATH=$server_bin:$PATH PGHOST=$sandbox
  give_to_server_user "$sandbox"
}

# Starts a cluster that listens only on a socket in the sandbox, and points libpq at it.
# Each argument is a line for postgresql.conf.
start_server() {
  export PGDATA=$sandbox/data PGUSER=postgres PGDATABASE=postgres
  as_server_user initdb --no-sync --auth trust --username postgres --encoding UTF8 >/dev/null
  printf '%s\n' "listen_addresses = ''" "unix_socket_directories = '$sandbox'" "$@" \
    >>"$PGDATA/postgresql.conf"
  as_server_user pg_ctl start --silent --log "$sandbox/server.log" ||
    fail "the server did not start: $(cat "$sandbox/server.log")"
}
