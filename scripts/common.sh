# shellcheck shell=bash
# Sourced by every script. Keep to bash 3.2, which is what macOS ships.
set -euo pipefail
cd "$(dirname "${BASH_SOURCE[0]}")/.."

# The make that CMake starts has its own job count, and would warn about ours.
unset MAKEFLAGS MFLAGS MAKELEVEL
JOBS=${JOBS:-$(nproc 2>/dev/null || getconf _NPROCESSORS_ONLN)}
# Debian packages that were unpacked instead of installed.
UNPACKED=${XDG_CACHE_HOME:-${HOME:-$PWD/build}/.cache}/tokentail-deps

say() { echo "==> $*" >&2; }
die() { printf '%s\n' "$@" >&2; exit 1; }
has() { command -v "$1" >/dev/null; }

# prepend VARIABLE FOLDER: scripts call scripts, so a folder may be there already.
prepend() {
    [[ -d $2 && :${!1:-}: != *":$2:"* ]] || return 0
    export "$1=$2${!1:+:${!1}}"
}

use_unpacked() {
    local usr=$UNPACKED/root/usr dir
    prepend PATH "$usr/bin"
    prepend PATH "$usr/sbin"
    for dir in "$usr"/lib/*-linux-*; do prepend LD_LIBRARY_PATH "$dir"; done
    # Debian's script in bin would look for the browser under /usr.
    prepend PATH "$usr/lib/chromium"
    for dir in "$usr"/lib/*-linux-*/pulseaudio; do prepend LD_LIBRARY_PATH "$dir"; done
    [[ ! -f $UNPACKED/fonts.conf ]] || export FONTCONFIG_FILE=$UNPACKED/fonts.conf
    [[ -d $usr/include ]] || return 0
    prepend CMAKE_PREFIX_PATH "$usr"
    for dir in "$usr/include" "$usr"/include/*-linux-*; do prepend C_INCLUDE_PATH "$dir"; done
    for dir in "$usr"/lib/*-linux-*; do
        prepend LIBRARY_PATH "$dir"
        prepend PKG_CONFIG_PATH "$dir/pkgconfig"
        # -B: clang finds an unpacked crt1.o no other way. rpath: the program must run outside these
        # scripts, and the old tag also reaches the libraries that libcurl loads.
        [[ ${LDFLAGS:-} == *"$dir"* ]] ||
            export LDFLAGS="${LDFLAGS:-} -B$dir -Wl,--disable-new-dtags,-rpath,$dir"
    done
}

# Apple's clang lacks libFuzzer, and Homebrew keeps its own off PATH.
fuzz_compiler() {
    if ! has apt-get && has brew; then echo "$(brew --prefix)/opt/llvm/bin/clang"; else echo clang; fi
}

# configure FOLDER [CMAKE_OPTION]...
configure() {
    local dir=$1 log
    # CMake refuses a cache that was made before the checkout moved.
    if [[ -f $dir/CMakeCache.txt ]] && ! grep -qxF "CMAKE_HOME_DIRECTORY:INTERNAL=$PWD" "$dir/CMakeCache.txt"; then
        rm -rf "$dir/CMakeCache.txt" "$dir/CMakeFiles"
    fi
    log=$(cmake -S . -B "$dir" -DCMAKE_BUILD_TYPE=RelWithDebInfo -DCMAKE_RULE_MESSAGES=OFF \
        -DCMAKE_TARGET_MESSAGES=OFF "${@:2}" 2>&1) || die "$log"
}

# Under the sanitizers, full optimisation and debug information would double the time that a build takes.
QUICK_BUILD='-DCMAKE_C_FLAGS_RELWITHDEBINFO=-O1 -g1'
configure_tests() { configure build-test -DTT_STRICT=ON -DTT_SANITIZE=ON -DTT_TESTS=ON "$QUICK_BUILD"; }
compile() { cmake --build "$1" --parallel "$JOBS"; }

# project_files FIND_TEST...: find, not git, so that new files and a tarball are covered too.
project_files() {
    find . \( -path './.*' -o -path ./build -o -path './build-*' -o -name node_modules \) -prune \
        -o -type f "$@" -print0
}

# Debian keeps nginx off the PATH of ordinary users.
[[ :$PATH: == *:/usr/sbin:* ]] || PATH=$PATH:/usr/sbin
use_unpacked
