#!/bin/sh
# Installs SeaweedFS from conda-forge under build/tools/, as a real object store for the tests of
# `publish s3://`. It needs micromamba. Without that those tests skip, except in CI.
set -eu

folder=$(cd "$(dirname "$0")/../.." && pwd)/build/tools/seaweedfs

[ -x "$folder/bin/weed" ] && exit 0
if ! command -v micromamba >/dev/null; then
    echo "micromamba is not installed, so the tests of object stores will be skipped." >&2
    exit 0
fi
micromamba create --quiet --yes --prefix "$folder" --channel conda-forge seaweedfs=4.18
