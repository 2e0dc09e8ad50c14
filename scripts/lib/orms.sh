# shellcheck shell=bash disable=SC2154  # sandbox.sh and test-clients set the variables
# For scripts/test-clients: runs the projects in examples/orms, each in a database of its own.

need_node_packages() {
  local kept=$root/build/orms
  if ! cmp --silent "$root/examples/orms/package.json" "$kept/installed.json"; then
    say "Installing the npm packages of examples/orms into $kept"
    mkdir -p "$kept"
    cp "$root/examples/orms/package.json" "$kept"
    # Prisma's install script would download engines that its example does not use.
    npm install --prefix "$kept" --ignore-scripts --no-audit --no-fund --silent
    cp "$kept/package.json" "$kept/installed.json"
  fi
  ln -sfn "$kept/node_modules" "$sandbox/orms/node_modules"
  PATH=$kept/node_modules/.bin:$PATH
}

# Debian 12's Django is older than db_default.
need_django() {
  local prefix=$root/build/django
  [[ -x $prefix/bin/django-admin ]] ||
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge django=6.0 psycopg2
  PATH=$prefix/bin:$PATH
}

check_validators() (
  need_node_packages
  node "$sandbox/orms/validate.js" || fail "a validator refused a key"
  say "ok: zod and uuid"
)

# Every line of code in docs/orms.md is one that runs.
check_recipes() {
  local language
  for language in python ruby js prisma; do
    ! "$root/scripts/lib/doc-blocks" "$root/docs/orms.md" "$language" |
      grep -vxFf <(find "$root/examples/orms" -type f -exec cat {} +) || fail "docs/orms.md has lines that no example has"
  done
}

# The project asserts its own results, and that its tool finds nothing more to migrate.
check_orm() (
  case $1 in
    django) need_django ;;
    rails) need_packages ruby-activerecord ruby-pg ;;
    *) need_node_packages ;;
  esac
  export PGDATABASE=$1 DATABASE_URL=postgresql://postgres:$PGPASSWORD@127.0.0.1:$PGPORT/$1
  sql --dbname postgres --command "CREATE DATABASE $1" --command "ALTER DATABASE $1 SET enable_seqscan = off"
  : >"$sandbox/server.log"
  (cd "$sandbox/orms/$1" && ./run.sh </dev/null &>"$sandbox/printed") || fail "$1 failed: $(tail -n 40 "$sandbox/printed")"

  grep -qE 'Index Cond: \(\(id >= |Range Cond' "$sandbox/server.log" || fail "$1 used no key range"
  [[ $(sql --command "SELECT validated, state FROM hellpk_tables, hellpk_clustered") == 't|active' ]] ||
    fail "$1 did not leave one attached and one clustered table"
  sql --command "SELECT format('SELECT id = hellpk_uuid_named(project_id, title) FROM %s', tbl) FROM hellpk_tables" |
    sql | diff - <(echo t) || fail "$1 left other rows than its fixture"
  say "ok: $1"
)
