# shellcheck shell=bash
# Installs what a script needs, and builds against the chosen server version.

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
readonly debian_version=15
pg_version=${PG_VERSION:-$debian_version}

say() { printf '%s\n' "$*" >&2; }

fail() {
  say "$(basename "$0"): $*"
  exit 2
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs the missing ones among the given Debian packages.
need_packages() {
  local package missing=()
  for package; do
    [[ $(dpkg-query -Wf '${db:Status-Status}' "$package" 2>/dev/null) == installed ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0
  say "Installing Debian packages: ${missing[*]}"
  as_root apt-get update -qq >&2
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Prints where the server of the given name is kept between runs.
cached_prefix() {
  # Root's servers run as another user, who cannot enter root's home.
  local cache=${XDG_CACHE_HOME:-$HOME/.cache}
  ((EUID != 0)) || cache=/var/cache
  echo "${HELLPK_CACHE:-$cache/hellpk}/postgresql-$1"
}

# Prints the prefix of conda-forge's server of the given version, installing it on first use.
conda_server() {
  local prefix tools=()
  prefix=$(cached_prefix "$1")
  # The older servers only ever run without the extension.
  (($1 < debian_version)) ||
    tools=(gxx_linux-64 sysroot_linux-64=2.17 libboost-headers xxhash cli11 nlohmann_json)
  if [[ ! -x $prefix/bin/pg_config ]]; then
    command -v micromamba >/dev/null || fail "PostgreSQL $1 comes from conda-forge: install micromamba"
    say "Installing PostgreSQL $1 from conda-forge into $prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
      "postgresql=$1" "${tools[@]}" >&2 || return
  fi
  echo "$prefix"
}

need_build_packages() {
  need_packages g++ make libboost-dev libxxhash-dev libcli11-dev nlohmann-json3-dev \
    "postgresql-$debian_version" "postgresql-server-dev-$debian_version" \
    "postgresql-$debian_version-repack" "$@"
}

# Sets pg_config to that of $pg_version.
find_server() {
  case $pg_version in
    "$debian_version") pg_config=/usr/lib/postgresql/$pg_version/bin/pg_config ;;
    16 | 17 | 18) pg_config=$(conda_server "$pg_version")/bin/pg_config ;;
    checked)
      pg_config=$(cached_prefix checked)/bin/pg_config
      [[ -x $pg_config ]] || "$root/scripts/lib/build-checked-server"
      # The server frees nothing at exit, and measures its stack by the addresses of locals.
      export ASAN_OPTIONS=detect_leaks=0:detect_stack_use_after_return=0:abort_on_error=1
      ;;
    *) fail "PG_VERSION must be 15, 16, 17, 18 or checked, not \"$pg_version\"" ;;
  esac
}

# Runs make in build/pg$pg_version, so that each version keeps its own objects.
make_for_server() {
  local directory=$root/build/pg$pg_version name
  mkdir -p "$directory"
  for name in Makefile hellpk.control src scripts docs; do
    ln -sfn "../../$name" "$directory/$name"
  done
  PATH=$(dirname "$pg_config"):$PATH \
    make --silent --jobs "$(nproc)" --directory "$directory" PG_CONFIG="$pg_config" "$@" >&2
}

# Configures build/$1 with CMake, passing on the other arguments.
configure_cmake() {
  cmake -S "$root" -B "$root/build/$1" "${@:2}" \
    -DPG_CONFIG="/usr/lib/postgresql/$debian_version/bin/pg_config" >/dev/null
}
