"""The text of the files that the images' builds read."""

import itertools
from collections.abc import Iterator, Mapping, Sequence

from etsmap.model import Flash, Hardware, Partition

_NAMES = {"boot": "mcuboot"} | {f"slot{n}": f"image-{n}" for n in range(4)}


def node(reference: str, *lines: str) -> str:
    """A devicetree node. Each of `lines` is a property or a node."""
    body = "".join(f"\t{line}\n" for text in lines for line in text.splitlines())
    return f"{reference} {{\n{body}}};\n"


def partition(label: str, part: Partition, *more: str, aliases: Sequence[str] = ()) -> str:
    name = label.removesuffix("_partition")
    labels = "".join(f"{each}: " for each in dict.fromkeys([label, *aliases]))
    return node(
        f"{labels}partition@{part.offset:x}",
        *more,
        f'label = "{_NAMES.get(name, name.replace("_", "-"))}";',
        f"reg = <{part.offset:#x} {part.size:#x}>;",
    )


def whole_table(chip: str, partitions: Mapping[str, Partition]) -> str:
    """An overlay that replaces every partition of one flash."""
    ordered = sorted(partitions.items(), key=lambda item: item[1].offset)
    entries = (partition(label, part) for label, part in ordered if part.chip == chip)
    return node(chip, "/delete-node/ partitions;") + new_table(chip, *entries)


def new_table(chip: str, *entries: str) -> str:
    cells = ("#address-cells = <1>;", "#size-cells = <1>;")
    return node(chip, node("partitions", 'compatible = "fixed-partitions";', *cells, *entries))


def rows(board: Hardware) -> str:
    """A header with the rows of the build record's table that no partition gives."""
    found = [
        *_runs("FLASH", board.flash),
        *(_runs("EXTERNAL_FLASH", board.external) if board.external else ()),
        *(("RAM", bank.start, len(bank), 0) for bank in board.ram),
        *(("OPTION", at, 4, word) for at, word in board.option_words.items()),
        *(("LOCK_DEBUG", at, 4, word) for at, word in board.lock_debug_words.items()),
    ]
    lines = (f"    {{ETS_ROW_{kind}, {a:#x}U, {b:#x}U, {c:#x}U}}" for kind, a, b, c in found)
    sectors, boot = board.flash.sectors, board.partitions["boot_partition"]
    starts = itertools.accumulate(sectors, initial=0)
    sector = max(size for size, at in zip(sectors, starts, strict=False) if at < boot.end)
    return (
        f"#define ETS_BOOTLOADER_SECTOR_SIZE {sector:#x}U\n"
        f"#define ETS_BOARD_HAS_OPTIONS {int(bool(board.option_words or board.lock_debug_words))}\n"
        "#define ETS_BOARD_ROWS \\\n" + ", \\\n".join(lines) + "\n"
    )


def cmake(settings: Mapping[str, object]) -> str:
    """Sets ETSMAP_NAME for each setting. A list's items are joined by semicolons."""
    lines = []
    for name, value in settings.items():
        items = value if isinstance(value, list) else [value]
        text = ";".join(str(item).replace("\\", "/") for item in items)
        lines.append(f"set(ETSMAP_{name} [==[{text}]==])\n")
    return "".join(lines)


def _runs(kind: str, flash: Flash) -> Iterator[tuple[str, int, int, int]]:
    address = flash.address
    for sector, group in itertools.groupby(flash.sectors):
        size = sum(group)
        yield kind, address, size, sector
        address += size
