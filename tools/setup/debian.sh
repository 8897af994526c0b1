#!/bin/sh
# Installs the missing Debian packages for building ("build"), or for testing too ("test").
# Each line of a list is a package, then a command or a file that shows it is there already.
set -eu

build="
build-essential cc
ca-certificates /etc/ssl/certs/ca-certificates.crt
cmake cmake
gcc-arm-none-eabi arm-none-eabi-gcc
git git
libnewlib-arm-none-eabi /usr/lib/arm-none-eabi/newlib
ninja-build ninja
npm npm
python3 python3"

test="
ccache ccache
clang clang
clang-format clang-format
clang-tidy clang-tidy
gcc-riscv64-unknown-elf riscv64-unknown-elf-gcc
libclang-rt-dev -
libhttp-parser-dev /usr/include/http_parser.h
libsqlite3-dev /usr/include/sqlite3.h
libssl-dev /usr/include/openssl/ssl.h
nginx-light /usr/sbin/nginx
openssl openssl
pkg-config pkg-config"

case "${1-}" in
build) list=$build ;;
test) list=$build$test ;;
*) echo "usage: $0 build|test" >&2 && exit 2 ;;
esac

missing=$(cd / && echo "$list" | while read -r package witness; do
    [ -z "$package" ] || [ -e "$witness" ] || command -v "$witness" >/dev/null ||
        dpkg-query -Wf '${Status}' "$package" 2>/dev/null | grep -q 'ok installed' ||
        echo "$package"
done)
python3 -c 'import ensurepip' 2>/dev/null || missing="$missing python3-venv"

if ! command -v apt-get >/dev/null; then
    [ -z "$missing" ] && exit 0
    echo "This is not Debian. Install your system's equivalents of:" $missing >&2
    exit 1
fi

sudo=
[ "$(id -u)" = 0 ] || sudo=sudo
# sources.py asks apt for its mirror, which apt knows only once it has its lists. Another
# repository's failure must not stop us.
if [ -n "$missing" ] || [ -z "$(apt-get indextargets)" ]; then
    $sudo apt-get update -qq || true
fi
if [ -n "$missing" ]; then
    echo "Installing" $missing
    # shellcheck disable=SC2086
    $sudo env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends \
        $missing >/dev/null
fi
