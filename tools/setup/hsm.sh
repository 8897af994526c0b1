#!/bin/sh
# Installs the two independent checks of key handling under build/tools/:
#   openssl/   OpenSSL 3.5 from conda-forge, which has ML-DSA and ML-KEM
#   kryoptic/  a PKCS#11 software token that signs with ML-DSA, built from its crate
# Both need micromamba, and the token also cargo. Without them their tests skip, except in CI.
set -eu

KRYOPTIC=1.5.4
tools=$(cd "$(dirname "$0")/../.." && pwd)/build/tools
token=$tools/kryoptic/libkryoptic_pkcs11.so

need() {
    command -v "$1" >/dev/null && return
    echo "$1 is not installed, so some tests of key handling will be skipped." >&2
    exit 0
}

install_openssl() { # VERSION FOLDER
    [ -x "$2/bin/openssl" ] && return
    need micromamba
    micromamba create --quiet --yes --prefix "$2" --channel conda-forge "openssl=$1"
}

install_openssl 3.5 "$tools/openssl"
[ -f "$token" ] && exit 0
need cargo

# The token gets OpenSSL 4. Python has loaded the system's libcrypto.so.3 by the time that it loads
# the token, and the loader would take that for any other library of the same name.
openssl=$tools/kryoptic/openssl
install_openssl 4.0 "$openssl"

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

# `cargo install` takes only programs, so have cargo fetch the crate and build a copy of it.
cargo info --quiet "kryoptic@$KRYOPTIC" >/dev/null
for crate in "${CARGO_HOME:-$HOME/.cargo}"/registry/cache/*/"kryoptic-$KRYOPTIC.crate"; do
    tar -xzf "$crate" --strip-components=1
done

# Unoptimised, since the cryptography is OpenSSL's and compiling is most of the cost.
PKG_CONFIG_PATH=$openssl/lib/pkgconfig CARGO_PROFILE_DEV_DEBUG=0 CARGO_INCREMENTAL=0 \
    cargo rustc --quiet --locked --lib --target-dir target --features pqc,ossl400 \
    -- -C "link-arg=-Wl,-rpath,$openssl/lib"
install -D target/debug/libkryoptic_pkcs11.so "$token"
