#!/bin/sh
# Installs Renode under build/tools/renode, if micromamba is present. Without it Renode's tests
# skip, except in CI.
set -eu
prefix=$(cd "$(dirname "$0")/../.." && pwd)/build/tools/renode

[ -e "$prefix/installed" ] && exit 0
if ! command -v micromamba >/dev/null; then
    echo "micromamba is not installed, so neither is Renode: its tests will be skipped." >&2
    exit 0
fi
rm -rf "$prefix" # what an interrupted run left
micromamba create --yes --quiet --prefix "$prefix" --channel conda-forge renode-cli=1.16
touch "$prefix/installed"
