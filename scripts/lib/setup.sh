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

# Prints the prefix of conda-forge's server of the given version, installing it on first use.
conda_server() {
  # Root's servers run as another user, who cannot enter root's home.
  local cache=${XDG_CACHE_HOME:-$HOME/.cache}
  ((EUID != 0)) || cache=/var/cache
  local prefix=${HELLPK_CACHE:-$cache/hellpk}/postgresql-$1
  if [[ ! -x $prefix/bin/pg_config ]]; then
    command -v micromamba >/dev/null || fail "PostgreSQL $1 comes from conda-forge: install micromamba"
    say "Installing PostgreSQL $1 and its compiler from conda-forge into $prefix"
    micromamba create --yes --quiet --prefix "$prefix" --override-channels --channel conda-forge \
      "postgresql=$1" gxx_linux-64 sysroot_linux-64=2.17 \
      libboost-headers xxhash cli11 nlohmann_json >&2 || return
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
    *) fail "PG_VERSION must be 15, 16, 17 or 18, not \"$pg_version\"" ;;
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
