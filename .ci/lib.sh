# shellcheck shell=bash
# Shared by the CI steps, each of which also runs by itself: installing tools, and a scratch server.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# Tools are kept outside the checkout, so that they outlive it.
TOOLS=${RINGWAY_CI_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/ringway-ci}
# The binary under test. `cargo test` builds the default.
RINGWAY_BIN=${RINGWAY_BIN:-$PWD/target/debug/ringway}
SCRATCH=$(mktemp -d)
export RINGWAY_BIN PATH=$PATH:/usr/sbin
mkdir -p "$TOOLS"

clean_up() {
    local running
    running=$(jobs -p)
    # shellcheck disable=SC2086
    [ -z "$running" ] || kill $running 2>/dev/null || true
    wait || true
    rm -rf "$SCRATCH"
}
trap clean_up EXIT

as_root() {
    if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi
}

# Steps may run side by side, but only one at a time may install.
alone() { (flock 9 && "$@") 9>"$TOOLS/lock"; }

# need_apt PACKAGE...
need_apt() {
    local package missing=()
    for package; do
        [ "$(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null)" = installed ] || missing+=("$package")
    done
    [ ${#missing[@]} -gt 0 ] || return 0
    alone as_root apt-get update -qq
    alone as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${missing[@]}" >/dev/null
}

# Puts an environment of these packages on the PATH, first making it with the command if need be.
need_environment() {
    local make=$1 folder
    shift
    folder=$TOOLS/$(echo "$make $*" | cksum | cut -d' ' -f1)
    [ -e "$folder/.complete" ] || alone complete_environment "$make" "$folder" "$@"
    export PATH=$folder/bin:$PATH
}
complete_environment() { [ -e "$2/.complete" ] || { rm -rf "$2" && "$@" && touch "$2/.complete"; }; }
make_conda() { micromamba create -y -q -p "$1" -c conda-forge "${@:2}"; }
make_venv() { python3 -m venv "$1" && "$1/bin/pip" install -q --disable-pip-version-check "${@:2}"; }

# need_conda PACKAGE=VERSION...
need_conda() { need_environment make_conda "$@"; }

# need_pip PACKAGE==VERSION...
need_pip() { need_environment make_venv "$@"; }

# start_ringway [FLAG...]: serves an empty store on a free port until the step ends, and sets RINGWAY_URL.
start_ringway() {
    local folder
    folder=$(mktemp -d -p "$SCRATCH")
    "$RINGWAY_BIN" serve --listen 127.0.0.1:0 --data-dir "$folder" --drain-seconds 0 "$@" >"$folder/out" 2>"$folder/log" &
    for _ in $(seq 100); do
        RINGWAY_URL=$(sed -n 's/.* is listening on //p' "$folder/out")
        [ -z "$RINGWAY_URL" ] || { export RINGWAY_URL; return; }
        sleep 0.1
    done
    cat "$folder/log" >&2
    return 1
}

# The linter and type checker for all Python in this repository. ruff.toml has the settings.
need_python_checkers() { need_pip ruff==0.17.8 mypy==2.5.0; }
