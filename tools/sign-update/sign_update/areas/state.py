"""The state area: rollback marks, revocations, and how the last update went."""

import struct
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from sign_update.areas.notes import NOTE_SIZE, Note, NoteKind
from sign_update.errors import SignUpdateError
from sign_update.package.version import Version
from sign_update.trust.policy import MAX_ANCHORS, History

PHASES = {1: "idle", 2: "installing", 3: "on-trial", 4: "reverting"}
OUTCOMES = {0: "none", 1: "installed", 2: "confirmed", 3: "reverted", 4: "refused"}

_MAGIC = b"ETSS"
_VERSION = 1
_IDLE = 1
_HEADER = struct.Struct("<4sIIB3x8Q8xI64x")  # Of the journal, only the size of the TLV copy.
_RECORD = struct.Struct("<xBBBI2BHIQBBH")
_CRC_SIZE = 4
_HEADER_SIZE = _HEADER.size + _CRC_SIZE
_RECORD_SIZE = _RECORD.size + _CRC_SIZE
_COPIED_HEADER_SIZE = 32


@dataclass(frozen=True)
class State:
    history: History
    phase: str
    outcome: str
    error: int
    """The number in ets/status.h of the outcome's error, or 0."""
    version: Version
    """Of the release that the outcome is about."""
    notes: Mapping[int, Note] = field(default_factory=dict)
    """Those in force, by kind."""

    @classmethod
    def decode(cls, area: bytes, erased_value: int = 0xFF) -> "State":
        half = len(area) // 2
        banks = [bank for bank in (area[:half], area[half:]) if _has_header(bank)]
        for bank in sorted(banks, key=lambda bank: -_HEADER.unpack_from(bank)[2]):
            if state := _replay(bank, erased_value):
                return state
        raise SignUpdateError("the state area has no valid bank, so the device would not boot")


def initial_state(history: History, voucher: Note | None = None) -> bytes:
    """The start of a new device's state area. The rest of the area must be erased."""
    header = _HEADER.pack(_MAGIC, _VERSION, 1, _mask(history.revoked), *history.marks, 0)
    note = voucher.encode(NoteKind.VOUCHER) if voucher else b""
    record = _RECORD.pack(_IDLE, *[0] * 10, bool(voucher) << NoteKind.VOUCHER)
    return _with_crc(header) + note + _with_crc(record)


def voucher_for(digest: bytes, signed: Iterable[int]) -> Note:
    """The note which says that these anchors' signatures of a manifest's digest are valid."""
    return Note(digest, _mask(signed))


def _replay(bank: bytes, erased_value: int) -> State | None:
    """The state that a bank's header and log add up to; None if the log has no valid record."""
    _, _, _, revoked, *marks, tlv_size = _HEADER.unpack_from(bank)
    history = History(tuple(marks), _members(revoked))
    start = _HEADER_SIZE + (_COPIED_HEADER_SIZE + tlv_size if tlv_size else 0)
    start += -start % _RECORD_SIZE
    state = None
    notes: dict[int, Note] = {}
    for offset in range(start, len(bank) - _RECORD_SIZE + 1, _RECORD_SIZE):
        record = bank[offset : offset + _RECORD_SIZE]
        if record.count(erased_value) == _RECORD_SIZE:
            break
        if record != _with_crc(record[:-_CRC_SIZE]):
            continue  # Torn by a power cut.
        if record[0] != 0:
            continue  # Half of a note, or about another image.
        phase, outcome, error, _, *version, sequence, signed, revoked, noted = _RECORD.unpack_from(
            record
        )
        notes |= _notes_at_end(bank[start:offset], noted) if noted else {}
        if signed:  # Only a confirmation has signers.
            history = history.after(sequence, _members(signed), _members(revoked))
        names = PHASES.get(phase, "unknown"), OUTCOMES.get(outcome, "unknown")
        in_force = {kind: note for kind, note in notes.items() if note != Note()}
        state = State(history, *names, error, Version(*version), in_force)
    return state


def _notes_at_end(log: bytes, noted: int) -> dict[int, Note]:
    """The notes of the record that follows `log`. `noted` has a bit for each one's kind."""
    notes = {}
    for kind in reversed(range(noted.bit_length())):
        if noted >> kind & 1:
            notes[kind], log = Note.decode(log[-NOTE_SIZE:], kind), log[:-NOTE_SIZE]
    return notes


def _has_header(bank: bytes) -> bool:
    """False for an erased or torn header. One of a newer version is refused, never passed over."""
    if not bank.startswith(_MAGIC) or bank[:_HEADER_SIZE] != _with_crc(bank[: _HEADER.size]):
        return False
    version: int = _HEADER.unpack_from(bank)[1]
    if version > _VERSION:
        raise SignUpdateError(f"the state area has version {version}: use a newer sign-update")
    return version == _VERSION


def _with_crc(data: bytes) -> bytes:
    return data + zlib.crc32(data).to_bytes(_CRC_SIZE, "little")


def _mask(anchors: Iterable[int]) -> int:
    return sum(1 << index for index in anchors)


def _members(mask: int) -> frozenset[int]:
    return frozenset(index for index in range(MAX_ANCHORS) if mask >> index & 1)
