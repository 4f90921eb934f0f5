# shellcheck shell=bash
# Gets Debian and Ubuntu packages: installed where we may, else unpacked into the user's cache.

# Up to Ubuntu 22.04 clang brought its sanitizer runtime along, and this package did not exist.
apt_sanitizer_package() { grep -qs jammy /etc/os-release || echo libclang-rt-dev; }

# Asks for a password only where someone can type it.
may_sudo() { has sudo && { sudo -n true 2>/dev/null || { [[ -t 0 ]] && sudo -v; }; }; }

# quietly COMMAND...: shows the output only if it fails.
quietly() {
    local log
    log=$("$@" 2>&1 </dev/null) || { echo "$log" >&2 && return 1; }
}

apt_install() {
    local apt=(env DEBIAN_FRONTEND=noninteractive apt-get -q -o DPkg::Lock::Timeout=300)
    [[ $(id -u) == 0 ]] || apt=(sudo "${apt[@]}")
    say "installing $*"
    # One dead third-party source fails the update, and need not stop the install.
    quietly "${apt[@]}" update || true
    quietly "${apt[@]}" install --yes --no-install-recommends --no-remove "$@"
}

# A link may point at where its target would have been installed, or at a file that the system has.
repair_links() {
    local root=$1 link target
    find "$root" -type l | while IFS= read -r link; do
        target=$(readlink "$link")
        if [[ $target == /* && -e $root$target ]]; then
            ln -sfn "$root$target" "$link"
        elif [[ ! -e $link ]]; then
            target=$(realpath -m "$link")
            [[ ! -e ${target#"$root"} ]] || ln -sfn "${target#"$root"}" "$link"
        fi
    done
}

# pkg-config files and the C library's linker script spell out /usr.
repair_paths() {
    local usr=$1/usr
    find "$usr" -type f -name '*.pc' -exec sed -i "s|=/usr|=$usr|" {} +
    find "$usr" -type f -name libc.so -exec sed -i "s| /usr\(/[^ ]*_nonshared\)| $usr\1|" {} +
}

# A browser that finds no font does not start.
list_fonts() {
    [[ -d $1/usr/lib/chromium ]] || return 0
    echo "<fontconfig><dir>$1/usr/share/fonts</dir><dir>/usr/share/fonts</dir>" \
        "<cachedir>$UNPACKED/font-cache</cachedir></fontconfig>" >"$UNPACKED/fonts.conf"
}

# apt needs no root if its lists and downloads go elsewhere. It still checks signatures.
apt_unpack() {
    local state=$UNPACKED/apt root=$UNPACKED/root package dir
    local apt=(apt-get -q -o Debug::NoLocking=1 -o "APT::Sandbox::User=$(id -un)"
        -o "Dir::State::lists=$state/lists" -o "Dir::Cache=$state")
    say "unpacking $* into $UNPACKED"
    mkdir -p "$state/lists/partial" "$state/archives/partial" "$root"/usr/{bin,sbin,lib} || return
    root=$(realpath "$root")
    for dir in bin sbin lib; do ln -sfn "usr/$dir" "$root/$dir"; done
    quietly "${apt[@]}" update || true
    quietly "${apt[@]}" install --yes --no-install-recommends --download-only "$@" || return
    for package in "$state"/archives/*.deb; do
        [[ -f $package ]] || continue
        dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$root" || return
        rm "$package"
    done
    repair_links "$root" && repair_paths "$root" && list_fonts "$root" && use_unpacked
}

apt_provide() {
    local package install=() unpack=() privileged=
    if [[ $(id -u) == 0 ]] || may_sudo; then privileged=yes; fi
    for package; do
        # Installing nginx would open port 80, now and at every boot. The tests only need the program.
        if [[ -n $privileged && $package != nginx ]]; then install+=("$package"); else unpack+=("$package"); fi
    done
    local line="    apt-get update && apt-get install --no-install-recommends $*"
    [[ -n $privileged ]] || say "no root and no sudo here. An administrator could run:"$'\n'"$line"
    [[ ${#install[@]} == 0 ]] || apt_install "${install[@]}" || die "apt-get could not install ${install[*]}"
    [[ ${#unpack[@]} == 0 ]] || apt_unpack "${unpack[@]}" || die "That failed. Ask an administrator to run:" "$line"
}
