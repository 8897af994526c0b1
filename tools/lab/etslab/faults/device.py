"""The bootloader that is faulted, and a device with it that a scenario can prepare."""

import functools
import random
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

from filelock import FileLock

from etslab.build import ROOT, build_in
from etslab.cortex_m import Symbols
from etslab.faults.emulator import FLASH_SIZE, RAM_SIZE, SECTOR, Emulator, Stop
from etslab.product import CLASS, VENDOR, KeyedProduct
from etslab.released import RELEASED
from sign_update import api
from sign_update.areas.records import find_features
from sign_update.image.memory import Memory
from sign_update.keys import PrivateKey, generate_key
from sign_update.layout.board import Board
from sign_update.package import Package, Version
from sign_update.package.recipient import Recipient
from sign_update.sim import application
from sign_update.trust.features import Features
from sign_update.trust.signing import ReleasePlan

LONGEST_BOOT = 200_000_000
# With the slots moved as below, an image's last KiB and its TLVs lie one address bit from the key's
# shares, both in the primary slot and as an update in the secondary.
HEADER, _BODY = 0x200, 0x3200
_SLOTS = {"primary": (0x3_A000, 276), "secondary": (0xB_1000, 280)}
_OK = 0x5AC3_A53C
_RETURN_OK = bytes.fromhex("4af23c50 c5f6c320 7047")  # movw r0; movt r0; bx lr


@dataclass(frozen=True)
class Bootloader:
    """A bootloader to be faulted, and the board that it was built for."""

    elf: Path
    board: Board
    code: Memory = field(compare=False)
    signature: str = "ml-dsa-65"
    recovery: int | None = None
    """Where it starts to obey an outsider. A run ends there, and is judged like a jump."""

    def __hash__(self) -> int:
        return hash(self.elf)

    @property
    def features(self) -> Features:
        return find_features(self.code, ())

    def without(self, functions: Sequence[str]) -> "Bootloader":
        """For a control: the same code, but these functions return ETS_OK at once."""
        area = self.board.areas["bootloader"]
        code = Memory([(each.address, bytes(each.data)) for each in self.code.within(0, area.end)])
        for name in functions:
            code.write(Symbols(self.elf).addresses[name] & ~1, _RETURN_OK)
        return replace(self, code=code) if functions else self


@functools.cache
def bare_metal(
    signature: str = "ml-dsa-65", *, verifications: int = 2, released: bool = False, **options: str
) -> Bootloader:
    """The nRF52840's, of this tree or of the first release, with only its slots moved."""
    tree = RELEASED[0].tree if released else ROOT
    folder = tree / "build/faults/nrf52840dk"
    folder.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(folder.with_suffix(".lock")):
        _move_slots(tree / "boards/nrf52840dk", folder)
        built = build_in(
            tree,
            ".",
            "cortex-m4",
            board=str(folder),
            signature=signature,
            verifications=verifications,
            **options,
        )
        board = api.load_board(str(folder))
    code = api.load_bootloader(built / "bootloader.hex", board)
    return Bootloader(built / "bootloader.elf", board, code, signature)


def _move_slots(board: Path, copy: Path) -> None:
    """Only what differs is written, so that nothing is built twice."""
    files = {path.name: path.read_text() for path in board.iterdir() if path.is_file()}
    for name, (address, kib) in _SLOTS.items():
        line = f"{name} = {{ address = {address}, kib = {kib} }}"
        files["board.toml"] = re.sub(f"(?m)^{name} = .*", line, files["board.toml"])
    copy.mkdir(exist_ok=True)
    for path in copy.iterdir():
        if path.is_file() and path.read_text() != files.get(path.name):
            path.unlink()
    for name, text in files.items():
        if not (copy / name).exists():
            (copy / name).write_text(text)


@functools.cache
def key_numbered(algorithm: str, _number: int) -> PrivateKey:
    return generate_key(algorithm)


class Device:
    """A device that has been updated once, so that it has a journal and a floor to lose.

    Twins of it differ in `key`, the number of the device key; in `firmware`, which seeds the bodies
    of its releases; or in `entropy`, which seeds what a boot draws once it has read the key. Its
    methods are the steps of the scenarios.
    """

    def __init__(
        self, bootloader: Bootloader, *, key: int = 0, firmware: int = 0, entropy: int = 0
    ) -> None:
        self.bootloader, self.board = bootloader, bootloader.board
        self.product = KeyedProduct(
            [key_numbered(bootloader.signature, 0)], key_numbered("ml-kem-768", key)
        )
        self.genuine: list[Package] = []
        """The releases that it may boot."""
        self.secret: list[Package] = []
        """Those whose firmware the attacker does not have."""
        self.forged_ciphertext: bytes | None = None
        self.forged_word = bytes(4), bytes(4)
        """A word in which a forgery differs by one bit, and the genuine one."""
        self.copies: list[range] = []
        """Where the attacker has put pieces of a genuine package."""
        self._firmware = firmware
        self._bodies: dict[Version, bytes] = {}
        self.factory = self.draft("1.0.0").package()
        image = api.provision(
            self.board,
            bootloader.code,
            self.product.identity.policy,
            self.factory,
            vid=VENDOR,
            cid=CLASS,
            device_key=self.product.device_key,
        )
        self.emulator = Emulator(self.board, image)
        self.emulator.change_late_entropy(entropy)
        if bootloader.recovery is not None:
            self.emulator.idle_at(bootloader.recovery)
        self._boots = 0
        self.current = self.request(self.draft("2.0.0"), permanent=True)
        self.boot()

    def draft(self, version: str, format: int = 1) -> ReleasePlan:
        entry = self.board.areas["primary"].address + HEADER + 9
        vectors = self.board.ram[0].stop.to_bytes(4, "little") + entry.to_bytes(4, "little")
        body = vectors + random.Random(f"{version} {self._firmware}").randbytes(_BODY - 8)
        return self._draft_of(version, body, format)

    def delta(self, version: str, base: Package) -> ReleasePlan:
        """A release with one payload, a delta. It has new bytes, a repeat of them, and a gap."""
        old = self.body(base)
        new = random.Random(f"{version} {self._firmware}").randbytes(160)
        body = old[:3000] + new + old[3000:4000] + new + old[4000:9000] + old[9000 + 2 * len(new) :]
        return self._draft_of(version, body, 2).with_patches([old], full=False)

    def _draft_of(self, version: str, body: bytes, format: int) -> ReleasePlan:
        draft = self.product.draft(version, header_size=HEADER, body=body)
        self._bodies[draft.version] = body
        return replace(draft, format=format)

    def body(self, package: Package) -> bytes:
        """The plain body of the image that a package gives."""
        return self._bodies[package.version]

    def installed(self, package: Package) -> bytes:
        return package.image_header + self.body(package) + package.tlv_area

    def request(self, release: ReleasePlan, *, permanent: bool = False) -> Package:
        package = self.product.seal(release)
        application.upload(self.board, self.emulator, package.data, permanent=permanent)
        self.genuine.append(package)
        self.secret.append(package)
        return package

    def boot(self, *, cut: bool = False) -> None:
        """To the jump or, with `cut`, until the primary slot's second sector has been erased."""
        self.prepare_ram("zeros")
        if cut:
            sector = self.board.areas["primary"].address + SECTOR
            assert self.emulator.run_to_erase(sector, LONGEST_BOOT) is Stop.CUT
            return
        while (stop := self.emulator.run(LONGEST_BOOT)) is Stop.ERASED:
            pass
        if stop is not Stop.JUMPED:
            pc = self.emulator.position.pc
            raise RuntimeError(f"{stop.name} just before {pc:#x} in {self.bootloader.elf}")

    def prepare_ram(self, contents: str) -> None:
        """Fill RAM as an application could, and reset."""
        self._boots += 1
        self.emulator.start(RAM_CONTENTS[contents](self), entropy_seed=self._boots)

    def scatter(self, data: bytes, address: int) -> None:
        """Copy `data` to wherever one flipped bit, of an offset or of an address, would look for
        it instead of at `address`. Only erased sectors that the application can write are used."""
        free = set()
        for name in ("primary", "secondary", "storage"):
            area = self.board.areas[name]
            sectors = range(area.address, area.end - SECTOR, SECTOR)  # less the trailer's
            free |= {at for at in sectors if self.emulator.read(at, SECTOR) == b"\xff" * SECTOR}
        pieces = {at: data[at : at + SECTOR] for at in range(0, len(data), SECTOR)}
        bits = [1 << bit for bit in range(12, FLASH_SIZE.bit_length() - 1)]
        places = [(address + (at ^ bit), at) for bit in reversed(bits) for at in pieces]
        places += [(address + at ^ bit, at) for bit in bits for at in pieces]
        for place, at in places:
            if place in free:
                free.remove(place)
                self.emulator.overwrite(place, pieces[at])
                self.copies.append(range(place, place + len(pieces[at])))

    def offer(self, forged: bytes, recipient: Recipient | None, genuine: Package) -> None:
        """A forged update, among copies of a genuine one."""
        assert recipient is not None
        self.forged_ciphertext = recipient.ciphertext
        application.upload(self.board, self.emulator, forged, permanent=True)
        self.genuine.append(genuine)
        self.secret.append(genuine)
        self.scatter(genuine.data, self.board.areas["secondary"].address + SECTOR)

    def replace_primary(self, forged: bytes) -> None:
        """A forged image, among copies of the genuine one. The application can do this."""
        primary, secondary = self.board.areas["primary"], self.board.areas["secondary"]
        self.emulator.overwrite(secondary.address, b"\xff" * secondary.size)
        self.emulator.overwrite(primary.address, forged)
        self.secret.remove(self.current)
        self.scatter(self.installed(self.current), primary.address)


def _repeated(word: int) -> bytes:
    return word.to_bytes(4, "little") * (RAM_SIZE // 4)


def _mirror(device: Device) -> bytes:
    """Address bit 23 leads from the flash to RAM, where a genuine image can wait."""
    at = device.board.areas["primary"].address
    return (bytes(at) + device.installed(device.current)).ljust(RAM_SIZE)[:RAM_SIZE]


RAM_CONTENTS: dict[str, Callable[[Device], bytes]] = {
    "zeros": lambda _: bytes(RAM_SIZE),
    "the offset of a copy": lambda _: _repeated(0x2_0000),
    "the status of success": lambda _: _repeated(_OK),
    "the key's address": lambda device: _repeated(device.board.areas["key"].address + 64),
    "a genuine image": _mirror,
}
