"""The folders of the C include each other in one direction, as docs/design.md orders them."""

import re
import shutil

import pytest

from etslab.build import ROOT

# Each folder, and those that it may use, directly or through these. A folder comes after all that
# it names, so there can be no cycle. A new folder needs a line here.
USES = {
    "bootloader/include": [],
    "bootloader/crypto": ["bootloader/include"],
    "bootloader/masking": ["bootloader/crypto"],
    "bootloader/package": ["bootloader/crypto"],
    "bootloader/store": ["bootloader/package"],
    "bootloader/gate": ["bootloader/store"],
    "bootloader/kem": ["bootloader/masking", "bootloader/gate"],
    "bootloader/payload": ["bootloader/kem"],
    "bootloader/install": ["bootloader/payload"],
    "bootloader/stage0": ["bootloader/crypto"],
    "bootloader/port": ["bootloader/install", "bootloader/stage0"],
    "boards": ["bootloader/port"],
    # The client library runs beside the application, where there is no installer and no key.
    "app/lib/portable": ["bootloader/gate"],
    "app/lib/pull": ["app/lib/portable"],
    "app/lib/zephyr": ["app/lib/pull"],
    "app": ["app/lib/zephyr", "boards"],  # the examples
}
TOPS = ("app", "boards", "bootloader")


def allowed():
    reach = {}
    for layer, used in USES.items():
        reach[layer] = {layer}.union(*(reach[name] for name in used))
    return reach


def layer_of(path):
    """The first folder in USES that holds `path`, a path from the top of the tree."""
    return next((layer for layer in USES if path.is_relative_to(layer)), None)


def violations(tree):
    reach = allowed()
    files = [path.relative_to(tree) for top in TOPS for path in (tree / top).rglob("*.[chS]")]
    for file in files:
        if (layer := layer_of(file)) is None:
            yield f"{file} is in no layer"
            continue
        text = (tree / file).read_text()
        for name in re.findall(r'^\s*#\s*include\s*["<](.+?)[">]', text, re.MULTILINE):
            beside = (tree / file).parent / name
            if beside.exists():
                candidates = [beside.resolve().relative_to(tree)]
            else:  # found by some -I, so any file of ours with that ending may be meant
                candidates = [other for other in files if other.match(name)]
            if candidates and not reach[layer] & set(map(layer_of, candidates)):
                yield f"{file} includes {name}"


def test_includes_go_one_way():
    assert list(violations(ROOT)) == []


@pytest.mark.parametrize(
    ("file", "line"),
    [
        ("bootloader/store/new.c", '#include "install/install.h"'),
        ("bootloader/gate/new.h", '#  include "../kem/kem.h"'),
        ("bootloader/masking/new.S", "#include <package/package.h>"),
        ("bootloader/install/new.c", '#include "board.h"'),
        ("app/lib/pull/new.c", '#include "install/install.h"'),
        ("app/lib/portable/new.c", '#include "ets/pull.h"'),
        ("bootloader/new/new.c", ""),
    ],
)
def test_control_an_include_against_the_order_is_found(tmp_path, file, line):
    for top in TOPS:
        shutil.copytree(ROOT / top, tmp_path / top)
    (tmp_path / file).parent.mkdir(exist_ok=True)
    (tmp_path / file).write_text(line)
    assert any(found.startswith(file) for found in violations(tmp_path))
