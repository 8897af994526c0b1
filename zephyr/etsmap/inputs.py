"""What sysbuild gives the images, from a board folder or else from the board's devicetree."""

import itertools
from dataclasses import dataclass, field, replace
from pathlib import Path

from etsmap import folder, render, tree
from etsmap.model import LABELS, SECOND_IMAGE, Hardware, MapError, Partition
from etsmap.plan import REPLACED, plan

_OURS = [label for label in LABELS.values() if label not in REPLACED]
_WATCHDOGS = ("iwdg", "iwdg1", "wdt0", "wdt", "wdog0", "wdog")  # labels, for a board with no alias
_DRIVERS = ("lock.c", "entropy.c", "power_ram.inc")
_DEFERRED = "zephyr,deferred-init;"  # the bootloader starts an external flash under a time limit
_IN_BOOT_PARTITION = render.node(
    "/", render.node("chosen", "zephyr,code-partition = &boot_partition;")
)  # MCUboot's own overlay says so too, but a sysbuild/mcuboot.overlay takes its place


@dataclass
class Inputs:
    board: Hardware
    map_overlay: str = ""
    common_overlay: str = ""
    nor_chips: list[str] = field(default_factory=list)
    """Their drivers may wait for ever at the start, so the bootloader starts only the slot's."""
    settings: dict[str, object] = field(default_factory=dict)

    def files(self) -> dict[str, str]:
        external = self.board.external
        slot = self.board.partitions["slot1_partition"]
        sector = external.sectors[0] if external and slot.chip == external.chip else 0
        chips = dict.fromkeys([*self.nor_chips, *([slot.chip] if sector else [])])
        deferred = "".join(render.node(chip, _DEFERRED) for chip in chips)
        return {
            "map.overlay": self.map_overlay,
            "common.overlay": self.common_overlay,
            "bootloader.overlay": _IN_BOOT_PARTITION + deferred,
            "rows.h": render.rows(self.board),
            "settings.cmake": render.cmake(self.settings | {"EXTERNAL_SECTOR": sector}),
        }


def from_folder(path: Path, images: int = 1) -> Inputs:
    toml = folder.load(path)
    if toml.images != images:
        raise MapError(
            f"SB_CONFIG_ETSBOOT_IMAGES is {images}, and the map of {toml.name} is for "
            f"{toml.images}. For new devices, name another map in SB_CONFIG_ETSBOOT_BOARD"
        )
    board = folder.read_hardware(toml)
    drivers = [file for name in _DRIVERS for file in toml.files(name)]
    if len({file.parent for file in drivers}) > 1:
        raise MapError(
            f"a Zephyr build takes {', '.join(_DRIVERS)} from one folder. Copy those that "
            f"{toml.folder} lacks from the board that it is like"
        )
    inputs = Inputs(board)
    inputs.settings = {
        "DRIVERS": drivers[0].parent if drivers else toml.folder,
        "HAS_LOCK": bool(toml.files("lock.c")),
        "LOCKS_STATE": toml.locks_state,
        "DEPENDS": [each / "board.toml" for each in toml.folders],
        "BOARD_OVERLAYS": toml.files("zephyr/common.overlay"),
        "BOOTLOADER_OVERLAYS": toml.files("zephyr/bootloader.overlay"),
        "BOOTLOADER_CONFS": toml.files("zephyr/bootloader.conf"),
    }
    if (own := toml.folder / "zephyr/board.overlay").exists():  # it states the partitions itself
        inputs.settings["BOARD_OVERLAYS"] = [own]
        return inputs
    inputs.map_overlay = render.node(
        board.flash.chip,
        f"erase-block-size = <{toml.areas['primary'].sector_size}>;",
        f"write-block-size = <{toml.write_size}>;",
    )
    for flash in filter(None, (board.flash, board.external)):
        inputs.map_overlay += render.whole_table(flash.chip, board.partitions)
    return inputs


def from_tree(edt: tree.Tree, *, watchdog: bool, recovery: bool, images: int = 1) -> Inputs:
    board = tree.read_hardware(edt)
    if images > 1 and (lacking := [n for n in SECOND_IMAGE.values() if n not in board.partitions]):
        raise MapError(f"a second image needs a map of your own, with {' and '.join(lacking)}")
    inputs = Inputs(board, nor_chips=tree.nor_chips(edt))
    planned = not any(label in board.partitions for label in _OURS) and images == 1
    if planned:
        areas = plan(board)
        inputs.board = replace(board, partitions={**board.partitions, **areas})
        inputs.map_overlay = _replacing_overlay(edt, board, areas)
    elif missing := [label for label in LABELS.values() if label not in board.partitions]:
        raise MapError(f"its devicetree has some of etsboot's partitions, but no {missing[0]}")
    if len(set(board.flash.sectors)) > 1:
        largest = f"erase-block-size = <{max(board.flash.sectors)}>;"
        inputs.common_overlay += render.node(board.flash.chip, largest)
    if watchdog:
        inputs.common_overlay += _enable_watchdog(edt)
    _check_console(edt, recovery=recovery)
    inputs.settings = {"PLANNED": planned, "NO_BUTTON": not _alias(edt, "mcuboot-button0")}
    return inputs


def _replacing_overlay(edt: tree.Tree, board: Hardware, areas: dict[str, Partition]) -> str:
    old = {label: edt.label2node[label] for label in REPLACED if label in board.partitions}
    text = "".join(f"/delete-node/ &{label};\n" for label in old)
    for chip, group in itertools.groupby(areas.items(), key=lambda item: item[1].chip):
        table = tree.table_of(next(node for node in edt.nodes if tree.reference(node) == chip))
        mapped = table and "fixed-partitions" not in table.compats
        binding = [f'compatible = "{tree.MAPPED}";'] if mapped else []
        entries = [
            render.partition(
                label, part, *binding, aliases=old[label].labels if label in old else ()
            )
            for label, part in group
        ]
        if table:
            text += render.node(tree.reference(table), *entries)
        else:
            text += render.new_table(chip, *entries)
    return text


def _enable_watchdog(edt: tree.Tree) -> str:
    usual = (edt.label2node[label] for label in _WATCHDOGS if label in edt.label2node)
    if not (node := _alias(edt, "watchdog0") or next(usual, None)):
        raise MapError(
            "it has no watchdog0 alias, and without a watchdog an update that hangs is not "
            "reverted. Add the alias to both images, or accept that with "
            "SB_CONFIG_ETSBOOT_WATCHDOG_MS=0"
        )
    alias = render.node("aliases", f"watchdog0 = {tree.reference(node)};")
    return render.node("/", alias) + render.node(tree.reference(node), 'status = "okay";')


def _check_console(edt: tree.Tree, *, recovery: bool) -> None:
    console = edt.chosen_node("zephyr,console")
    if console and "zephyr,cdc-acm-uart" in console.compats:
        raise MapError(
            "its console is on USB, which the bootloader must not start. Choose a UART as "
            "zephyr,console in sysbuild/mcuboot.overlay"
        )
    if recovery and not console:
        raise MapError(
            "it has no zephyr,console for serial recovery. Choose one in "
            "sysbuild/mcuboot.overlay, or set SB_CONFIG_ETSBOOT_RECOVERY=n"
        )


def _alias(edt: tree.Tree, name: str) -> tree.Node | None:
    return next((node for node in edt.nodes if name in node.aliases), None)
