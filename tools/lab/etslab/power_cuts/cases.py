"""The campaign's rows."""

from dataclasses import replace

from etslab.host_device import KIB, Flash
from etslab.power_cuts.case import Case
from sign_update.layout.board import load_board

# The shape of nrf52840dk-qspi, at a size where full slots are quick to cut: 16 sectors to a stride,
# a primary slot that ends within a stride, and a secondary sector for the trailer alone.
_QSPI_IN_SMALL = Flash(4, 0xFF, 512, 8 * KIB, 14 * KIB, 3 * KIB, secondary_slot=32 * KIB)

# The smallest banks hold the journal and few records, so that a swap compacts on its way.
FORMAT_1 = (
    Case(Flash(1, 0xFF, 512, slot=4 * KIB, bank=3 * KIB), 700, None),
    Case(Flash(2, 0x00, 512, slot=8 * KIB, bank=3 * KIB), None, 17),
    Case(Flash(4, 0x00, 512, 2 * KIB, slot=8 * KIB, bank=4 * KIB), 3000, 2000),
    Case(Flash(8, 0xFF, 2 * KIB, 512, slot=8 * KIB, bank=4 * KIB, ecc=True), 2000, None),
    Case(Flash(16, 0x00, 1 * KIB, slot=6 * KIB, bank=3 * KIB, ecc=True), None, None),
    Case(Flash(32, 0xFF, 8 * KIB, slot=16 * KIB, bank=8 * KIB, ecc=True), 7000, 6000),
    Case(Flash(4, 0xFF, 4 * KIB, slot=16 * KIB, bank=8 * KIB), 5000, 7000),
    Case(Flash(32, 0x00, 1 * KIB, slot=6 * KIB, bank=3 * KIB, ecc=True), 900, None, "overwrite"),
    Case(Flash(8, 0xFF, 1 * KIB, slot=4 * KIB, bank=2 * KIB), 900, None, kem="none"),
    Case(
        Flash(1, 0xFF, 128 * KIB, 4 * KIB, 256 * KIB, 128 * KIB),
        9000,
        12000,
        second_cuts=4,
        rounds=1,
    ),
    Case(
        Flash(4, 0xFF, 128 * KIB, None, 256 * KIB, 128 * KIB),
        9000,
        130 * KIB,
        second_cuts=1,
        rounds=1,
    ),
    Case(Flash(4, 0xFF, 4 * KIB, slot=264 * KIB), 256 * KIB, 256 * KIB, second_cuts=1, rounds=1),
    Case(Flash.of(load_board("nrf52840dk-qspi")), 70 * KIB, 130 * KIB, second_cuts=1, rounds=1),
    Case(_QSPI_IN_SMALL, None, None, second_cuts=4, rounds=1),
)

_SMALL = Flash(4, 0xFF, 1 * KIB, slot=6 * KIB, bank=4 * KIB, secondary_slot=14 * KIB)
_ECC = Flash(16, 0x00, 2 * KIB, 512, 8 * KIB, 4 * KIB, ecc=True, secondary_slot=16 * KIB)
_WIDE = Flash(4, 0xFF, 4 * KIB, slot=28 * KIB, bank=8 * KIB, secondary_slot=64 * KIB)
_EXTERNAL = replace(_QSPI_IN_SMALL, bank=4 * KIB, secondary_slot=48 * KIB)

# 20 KiB is more than the four chunks whose keys are derived together.
FORMAT_2 = (
    Case(_SMALL, 900, None, second_cuts=4, payload="full", rounds=1),
    Case(_ECC, None, 2000, second_cuts=4, payload="full", rounds=1),
    Case(_SMALL, 1500, 2000, payload="delta", rounds=1),
    Case(_ECC, 2000, 1500, second_cuts=4, payload="compressed", rounds=1),
    Case(_SMALL, 1500, 2000, "overwrite", second_cuts=4, payload="delta", rounds=1),
    Case(_SMALL, 1500, 2000, kem="none", second_cuts=4, payload="delta", rounds=1),
    Case(_WIDE, 20 * KIB, 22 * KIB, second_cuts=1, payload="delta", rounds=1),
    Case(_EXTERNAL, 11000, 11400, second_cuts=1, payload="delta", rounds=1),
)

_HOSTILE = Case(_EXTERNAL, 9000, 10000, second_cuts=2, subject="hostile", rounds=2)

HOSTILE = (
    replace(_HOSTILE, payload="full"),
    replace(_HOSTILE, payload="delta"),
    replace(_HOSTILE, payload="compressed", flash=_WIDE),
)

_ROOMY_BANKS = Flash(4, 0xFF, 2 * KIB, slot=8 * KIB, bank=10 * KIB)
_STAGE0 = replace(_SMALL, bootloader=2 * KIB)
_COARSE = Flash(4, 0xFF, 2 * KIB, slot=6 * KIB, bank=4 * KIB, secondary_slot=12 * KIB)

LIFE = (
    Case(_ROOMY_BANKS, 100, 100, second_cuts=8, payload="full", subject="rotation", rounds=1),
    Case(_STAGE0, 100, 100, second_cuts=12, payload="full", subject="bootloader", rounds=1),
    Case(_STAGE0, 100, 100, second_cuts=2, payload="compressed", subject="bootloader", rounds=1),
    Case(
        replace(_COARSE, images=2),
        100,
        100,
        second_cuts=10,
        payload="full",
        subject="set",
        rounds=1,
    ),
    Case(
        replace(_ECC, images=2), 900, 900, second_cuts=2, payload="delta", subject="set", rounds=1
    ),
    Case(
        replace(_COARSE, images=3),
        100,
        100,
        second_cuts=2,
        payload="full",
        subject="first set",
        rounds=1,
    ),
)

GROUPS = {"format-1": FORMAT_1, "format-2": FORMAT_2, "hostile": HOSTILE, "life": LIFE}

EVERYTHING = replace(_COARSE, images=3, bootloader=2 * KIB)
"""The controls and the tests share its build."""

CONTROLS = {
    "journal": FORMAT_1[0],
    "staging": FORMAT_2[2],
    "anchors": LIFE[0],
    "mailbox": replace(LIFE[1], flash=EVERYTHING),
    "set": replace(LIFE[3], flash=EVERYTHING),
}
"""Each program of tools/lab/sabotage, and the case that must find it out."""
