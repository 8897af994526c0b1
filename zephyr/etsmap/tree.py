"""Reads the hardware from a devicetree, as Zephyr's edtlib gives it."""

import re
from collections.abc import Iterator
from typing import Any

from etsmap.model import (
    EXTERNAL_ADDRESS,
    KIB,
    LABELS,
    SECOND_IMAGE,
    Flash,
    Hardware,
    MapError,
    Partition,
)
from etsmap.plan import REPLACED

Tree = Any
Node = Any

MAPPED = "zephyr,mapped-partition"
"""From Zephyr 4.4 on, a partition of a flash in the address space may have this binding."""

_KNOWN_LABELS = (*LABELS.values(), *SECOND_IMAGE.values(), *REPLACED, "storage_partition")
_EXTERNAL_CHIPS = ("jedec,spi-nor", "nordic,qspi-nor")
_EXTERNAL_SECTOR = 4 * KIB
_OFF_CHIP = re.compile(r"spi|-nor\b|hyperflash|raspberrypi|espressif")
_RAM = {"mmio-sram", "arm,dtcm", "zephyr,memory-region"}
_STM32_UNEVEN = re.compile(r"st,stm32(f[247])-flash-controller")


def read_hardware(tree: Tree) -> Hardware:
    """Raises MapError for a board that etsboot cannot serve with any map."""
    cpus = [name for node in tree.get_node("/cpus").children.values() for name in node.compats]
    if not any(name.startswith("arm,cortex-m") for name in cpus):
        raise MapError("the Zephyr port is for Cortex-M, which its CPU is not")
    own = tree.chosen_node("zephyr,flash")
    if not own or not own.regs:
        raise MapError("it has no zephyr,flash")
    boot, primary, other = (
        flash_of(tree.label2node[label]) if label in tree.label2node else own
        for label in ("boot_partition", "slot0_partition", "slot1_partition")
    )
    if boot is not own or primary is not own or _is_off_chip(own):
        raise MapError("it runs from an external flash, where anyone could read the key and code")
    flash = Flash(reference(own), own.regs[0].addr, _sectors(own))
    external = None if other is own else _external(other, max(flash.sectors))
    partitions = read_partitions(tree)
    for label, part in partitions.items():
        for chip in filter(None, (flash, external)):
            if part.chip == chip.chip and part.end > chip.size:
                raise MapError(f"{label} reaches past the end of the flash")
    return Hardware(flash=flash, external=external, partitions=partitions, ram=_ram(tree, flash))


def read_partitions(tree: Tree) -> dict[str, Partition]:
    found = {}
    for node in tree.nodes:
        if node.regs and node.parent and _holds_partitions(node.parent):
            label = min(node.labels or [node.path], key=lambda name: name not in _KNOWN_LABELS)
            offset, size = node.props["reg"].val[-2:]  # as written: `regs` may be translated
            found[label] = Partition(offset, size, reference(flash_of(node)))
    return found


def nor_chips(tree: Tree) -> list[str]:
    nodes = (node for node in tree.nodes if node.status == "okay")
    return [reference(node) for node in nodes if any(n.endswith("-nor") for n in node.compats)]


def table_of(flash: Node) -> Node | None:
    return next(filter(_holds_partitions, flash.children.values()), None)


def flash_of(partition: Node) -> Node:
    return partition.parent.parent


def reference(node: Node) -> str:
    return f"&{{{node.path}}}"


def _holds_partitions(node: Node) -> bool:
    return "fixed-partitions" in node.compats or node.name == "partitions"


def _is_off_chip(flash: Node) -> bool:
    return any(map(_OFF_CHIP.search, [*flash.compats, *flash.parent.compats]))


def _number(node: Node, name: str) -> int:
    return int(node.props[name].val) if name in node.props else 0


def _sectors(flash: Node) -> list[int]:
    size, sector = flash.regs[0].size, _number(flash, "erase-block-size")
    if (write := _number(flash, "write-block-size")) not in (1, 2, 4, 8, 16, 32):
        raise MapError(
            f"its flash's write-block-size is {write or 'not given'}, and must be a power of two "
            "of at most 32"
        )
    for name in flash.parent.compats:
        if match := _STM32_UNEVEN.fullmatch(name):
            return _stm32_sectors(match[1], size)
    if sector < 512 or sector.bit_count() != 1:
        raise MapError(
            f"its flash's erase-block-size is {sector or 'not given'}, and must be a power of two "
            "of at least 512"
        )
    return [sector] * (size // sector)


def _stm32_sectors(series: str, size: int) -> list[int]:
    """The devicetree cannot say this. A bank has four small sectors, a middling one, then large."""
    small = 32 * KIB if series == "f7" and size >= 1024 * KIB else 16 * KIB
    banks = 2 if series == "f4" and size == 2048 * KIB else 1
    large = size // banks // (8 * small) - 1
    if large < 1:
        raise MapError("its flash has too few sectors")
    return ([small] * 4 + [4 * small] + [8 * small] * large) * banks


def _external(chip: Node, own_sector: int) -> Flash:
    if not set(chip.compats) & set(_EXTERNAL_CHIPS):
        raise MapError(
            f"slot1_partition is on a {chip.compats[0]}, and an external slot must be on a "
            + " or a ".join(_EXTERNAL_CHIPS)
        )
    size = _number(chip, "size-in-bytes") or _number(chip, "size") // 8
    if not size:
        raise MapError(f"{chip.path} has no size")
    sector = max(_EXTERNAL_SECTOR, own_sector)  # a swap moves a whole sector of either slot
    return Flash(reference(chip), EXTERNAL_ADDRESS, [sector] * (size // sector))


def _ram(tree: Tree, flash: Flash) -> list[range]:
    """The main bank first. Of two that overlap, as a bank and a part of it do, the earlier."""
    taken = [range(flash.address, flash.address + flash.size)]
    for bank in _banks(tree):
        if bank and all(bank.stop <= other.start or other.stop <= bank.start for other in taken):
            taken.append(bank)
    return taken[1:]


def _banks(tree: Tree) -> Iterator[range]:
    others = [node for node in tree.nodes if _RAM & set(node.compats) and node.status == "okay"]
    for node in (tree.chosen_node("zephyr,sram"), *others):
        if node and node.regs:
            yield range(node.regs[0].addr, node.regs[0].addr + node.regs[0].size)
