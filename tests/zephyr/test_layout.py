"""What can be checked without Zephyr: the layout rules and west.yml."""

import subprocess
import tomllib

import pytest
import yaml

from etslab.build import ROOT
from sign_update.layout.board import load_board

BOARDS = ["nrf52840dk", "nrf52840dk-compact", "stm32f4_disco"]
DUAL = str(ROOT / "zephyr/maps/nrf52840dk-large-dual")
KIB = 1024


def check_rules(board_name, **changes):
    """Compile the rules against a board's layout, and return the compiler's complaints."""
    board = load_board(board_name)
    values = {
        "OVERWRITE": 0,
        "ETS_IMAGES": board.images,
        "ETS_SELF_UPDATE": int(bool(board.mailbox)),
    }
    for name, area in board.areas.items():
        values |= {
            f"{name.upper()}_OFFSET": area.address - board.flash.start,
            f"{name.upper()}_SIZE": area.size,
            f"{name.upper()}_SECTOR_SIZE": area.sector_size,
            f"{name.upper()}_WRITE_SIZE": board.write_size,
            f"{name.upper()}_IS_INTERNAL": 1,
        }
    assert set(changes) <= set(values)
    lines = [f"#define {name} {value}" for name, value in (values | changes).items()]
    for fact in ("OFFSET", "SIZE", "SECTOR_SIZE", "WRITE_SIZE", "IS_INTERNAL"):
        lines.append(f"#define ETS_{fact}(area) area##_{fact}")
    lines += ["#define ETS_OVERWRITE OVERWRITE", '#include "port/zephyr/layout_rules.h"']
    command = ["cc", "-fsyntax-only", "-xc", "-", "-Ibootloader", "-Ibootloader/include"]
    result = subprocess.run(
        command, input="\n".join(lines), cwd=ROOT, capture_output=True, text=True, check=False
    )
    assert bool(result.returncode) == bool(result.stderr)
    return [line for line in result.stderr.splitlines() if "error:" in line]


@pytest.mark.parametrize("name", BOARDS)
@pytest.mark.parametrize("overwrite", [0, 1])
def test_the_boards_keep_the_rules(name, overwrite):
    assert check_rules(name, OVERWRITE=overwrite) == []


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"SECONDARY_SECTOR_SIZE": 2 * KIB}, "sectors must not be larger than the secondary"),
        ({"SECONDARY_SIZE": 4 * KIB}, "at least two sectors"),
        ({"STATE_SECTOR_SIZE": 256}, "the state area needs an erase-block-size"),
        ({"STATE_SIZE": 60 * KIB}, "an even number of sectors"),
        ({"PRIMARY_SIZE": 375 * KIB}, "the primary slot must start and end on a sector"),
        ({"PRIMARY_WRITE_SIZE": 64}, "at most 32"),
        ({"SECONDARY_WRITE_SIZE": 8}, "must not exceed the primary"),
        ({"KEY_IS_INTERNAL": 0}, "only the secondary slot may be outside"),
        ({"SECONDARY_IS_INTERNAL": 0, "OVERWRITE": 1}, "cannot revert"),
        ({"KEY_OFFSET": 0x35002, "KEY_SIZE": 16 * KIB}, "4-byte aligned"),
        ({"KEY_SIZE": 24 * KIB}, "the KEY and PRIMARY areas overlap"),
    ],
)
def test_a_bad_layout_fails_with_its_reason(changes, reason):
    (complaint,) = check_rules("nrf52840dk", **changes)
    assert reason in complaint


@pytest.mark.parametrize(
    ("changes", "reason"),
    [
        ({"BOOTLOADER_SIZE": 108 * KIB}, "boot_partition to reach"),
        ({"SECONDARY_IS_INTERNAL": 0}, "stage 0 needs the secondary slot"),
        ({"SECONDARY_SIZE": 324 * KIB}, "three times boot_partition"),
        ({"SECONDARY1_IS_INTERNAL": 0}, "must be in the internal flash"),
        ({"STATE1_SIZE": 16 * KIB}, "the same size"),
        ({"PRIMARY1_SIZE": 127 * KIB}, "on a sector boundary"),
        ({"PRIMARY1_SIZE": 132 * KIB}, "the PRIMARY1 and SECONDARY1 areas overlap"),
        ({"SECONDARY1_SIZE": 4 * KIB}, "at least two sectors"),
    ],
)
def test_so_does_one_with_a_stage_0_and_a_second_image(changes, reason):
    (complaint,) = check_rules(DUAL, **changes)
    assert reason in complaint


def test_west_pins_the_locked_sources():
    projects = yaml.safe_load((ROOT / "west.yml").read_text())["manifest"]["projects"]
    pinned = {
        project["path"]: (project["url"], project["revision"])
        for project in projects
        if project["name"].startswith("etsboot-")
    }
    locked = tomllib.loads((ROOT / "sources.lock").read_text())
    del locked["tinycbor"]  # which only released versions link
    assert pinned == {
        f"modules/etsboot/{name}": (source["upstream"], source["commit"])
        for name, source in locked.items()
    }
