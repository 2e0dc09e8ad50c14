# shellcheck shell=bash
# One check of scripts/test-packages, which runs this inside its throwaway system.
set -euo pipefail
here=$(cd "$(dirname "$0")/../.." && pwd)
# shellcheck source=scripts/lib/setup.sh
source "$here/scripts/lib/setup.sh"
[[ $USER == tester && -e /etc/dpkg/dpkg.cfg.d/throwaway ]] || fail "only scripts/test-packages runs this"
cd "$root"

follow() { eval "$(scripts/lib/doc-blocks docs/installing.md sh "$1")"; }

check_command() {
  follow 'The command alone'
  [[ $(hellpk diff --help) == *SOURCE* ]] || fail "the command does not run"
  sudo make ONLY=command uninstall clean
  [[ ! $(find /usr/local -name 'hellpk*') ]] || fail "the command was left behind"
}

check_scripts() {
  scripts/demo
  scripts/test "$@"
  for directory in /nonexistent /root /etc/passwd; do
    ! scripts/demo "$directory" || fail "the demo took $directory"
  done
  ! compgen -G '/tmp/hellpk.*' || fail "a sandbox was left behind"
}

enter_clone() {
  need_packages git man-db
  follow Requirements
  rm -rf ~/hellpk.git ~/work
  git init --quiet --bare --initial-branch main ~/hellpk.git
  git -C ~/hellpk.git fetch --quiet ~/hellpk.bundle HEAD:main
  git clone --quiet "file://$HOME/hellpk.git" ~/work/hellpk
  cd ~/work/hellpk
  version=$(sed -n "s/^default_version = '\(.*\)'/\1/p" hellpk.control)
}

check_installed() {
  [[ $(hellpk --version) == "hellpk $version" ]] || fail "the command has the wrong version"
  [[ $(man hellpk) == *'hellpk repack'* ]] || fail "no man page"
  [[ -f $(pg_config --sharedir)/extension/hellpk--0.1.0--$version.sql ]] || fail "no update script"
  pg_virtualenv bash -euo pipefail -c '
    scripts/lib/doc-blocks docs/installing.md sql | psql --set ON_ERROR_STOP=1
    createdb example
    scripts/lib/doc-blocks README.md sql | psql --set ON_ERROR_STOP=1 example
    createdb --template example copy
    psql --command "DELETE FROM orders WHERE tenant_id = 7" copy
    hellpk repair example copy --all --apply --no-extension
    hellpk diff example copy --all'
}

check_removed() {
  local left
  left=$(find /usr/bin /usr/lib/postgresql /usr/share/{postgresql,man} -name 'hellpk*')
  [[ ! $left ]] || fail "left behind: $left"
}

check_source() {
  enter_clone
  follow 'From source'
  check_installed
  sudo make uninstall
  check_removed
}

check_pgxn() {
  enter_clone
  perl test/packages/check_meta.pl "$version"
  MAKEFLAGS=--jobs=$(nproc) follow 'From a PGXN archive'
  check_installed
  pgxn uninstall --sudo -- ./hellpk-*.zip
  check_removed
}

check_deb() {
  enter_clone
  follow 'As a Debian package'
  [[ $(dpkg-query -Wf '${Version}' postgresql-15-hellpk) == "$version" ]] || fail "the package has the wrong version"
  check_installed
  sudo apt-get purge --yes hellpk postgresql-15-hellpk
  check_removed
}

"check_$1" "${@:2}"
