#!/bin/sh
# Usage: install-tools.sh TOOL...
# Installs those that are missing: from Debian's packages where that needs no password, else from
# conda-forge into .tools, else from Debian's packages with sudo. Fails if one is still missing.
set -u

tools=$(cd "$(dirname "$0")/.." && pwd)/.tools
PATH=$tools/bin:$PATH
oldest_verilator=5

have() {
    case $1 in
    verilator)
        major=$(verilator --version 2>/dev/null | sed -n 's/^Verilator \([0-9]*\).*/\1/p')
        [ "${major:-0}" -ge $oldest_verilator ]
        ;;
    c++) command -v c++ || command -v g++ || command -v clang++ ;;
    chromium) command -v chromium || command -v chromium-browser ;;
    libp11) ls /usr/lib/*/engines-3/pkcs11.so ;;
    nginx) command -v nginx || [ -x /usr/sbin/nginx ] ;;
    p11-kit) ls /usr/lib/*/pkcs11/p11-kit-client.so ;;
    sshd) command -v sshd || [ -x /usr/sbin/sshd ] ;;
    venv) python3 -c "import ensurepip" ;;
    *) command -v "$1" ;;
    esac >/dev/null 2>&1
}

find_missing() {
    missing=
    for tool in $wanted; do
        have "$tool" || missing="$missing $tool"
    done
    [ -n "$missing" ]
}

# Installing Debian's package would open port 80, now and at every boot.
unpack_nginx() (
    echo "Unpacking Debian's nginx into $tools"
    mkdir -p "$tools/bin" "$tools/nginx" && cd "$tools/nginx" &&
        apt-get download -qq -o APT::Sandbox::User="$(id -un)" nginx &&
        dpkg --extract nginx_*.deb . && rm nginx_*.deb &&
        ln -sf ../nginx/usr/sbin/nginx "$tools/bin/nginx"
)

# The arguments, if any, are the command that gains root.
from_debian() {
    command -v apt-get >/dev/null || return
    echo "Missing:$missing. Updating the list of Debian's packages."
    "$@" apt-get update -qq
    packages=
    for tool in $missing; do
        case $tool in
        bwrap) tool=bubblewrap ;;
        arm-linux-gnueabihf-gcc) tool=gcc-arm-linux-gnueabihf ;;
        c++) tool=g++ ;;
        libp11) tool=libengine-pkcs11-openssl ;;
        nginx)
            unpack_nginx
            continue
            ;;
        p11-kit) tool=p11-kit-modules ;;
        pkcs11-tool) tool=opensc ;;
        qemu-arm) tool=qemu-user ;;
        ssh-keygen) tool=openssh-client ;;
        sshd)
            # The tests start their own. Without this file, Debian would open port 22.
            echo "Keeping the system's sshd off, by /etc/ssh/sshd_not_to_be_run."
            "$@" sh -c 'mkdir -p /etc/ssh && touch /etc/ssh/sshd_not_to_be_run' || continue
            tool=openssh-server
            ;;
        systemd-analyze) tool=systemd ;;
        tclsh) tool=tcl ;;
        venv) tool=python3-venv ;;
        verilator)
            major=$(LC_ALL=C apt-cache policy verilator | sed -n 's/.*Candidate: \([0-9]*\).*/\1/p')
            [ "${major:-0}" -ge $oldest_verilator ] || continue
            ;;
        esac
        packages="$packages $tool"
    done
    [ -n "$packages" ] || return
    echo "Installing from Debian's packages:$packages"
    "$@" env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends $packages >/dev/null
}

from_conda_forge() {
    conda=$(command -v micromamba || command -v mamba || command -v conda) || return
    for tool in $missing; do
        package=$tool programs=$tool
        case $tool in
        bwrap) package=bubblewrap ;;
        c++) package=cxx-compiler ;;
        iverilog) programs="iverilog vvp" ;;
        ssh-keygen) package=openssh programs="ssh ssh-add ssh-keygen" ;;
        sshd) package=openssh ;;
        tclsh) package=tk ;;
        arm-linux-gnueabihf-gcc) continue ;;
        chromium | libp11 | nginx | p11-kit | pkcs11-tool | qemu-arm | systemd-analyze | venv) continue ;;
        verilator) package="verilator>=$oldest_verilator" ;;
        esac
        echo "Installing from conda-forge into $tools: $package"
        "$conda" create --yes --quiet --prefix "$tools/$tool" \
            --override-channels --channel conda-forge "$package" >/dev/null || continue
        # Only these go on PATH: the environment has a Python and much else of its own.
        mkdir -p "$tools/bin"
        for program in $programs; do
            printf '#!/bin/sh\nexec "%s" "$@"\n' "$tools/$tool/bin/$program" >"$tools/bin/$program"
            chmod +x "$tools/bin/$program"
        done
    done
    hash -r
}

wanted=$*
find_missing || exit 0
debian_tried=yes
if [ "$(id -u)" = 0 ]; then
    from_debian
elif sudo -n true 2>/dev/null; then
    from_debian sudo
else
    debian_tried=
fi
find_missing && from_conda_forge
find_missing && [ -z "$debian_tried" ] && [ -t 0 ] && command -v sudo >/dev/null && from_debian sudo
find_missing || exit 0
echo "Could not install:$missing (Verilator must be version $oldest_verilator or later)." >&2
exit 1
