"""The state area: rollback marks, revocations, and how the last update went."""

import struct
import zlib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from sign_update.areas.notes import NOTE_SIZE, Note, NoteKind
from sign_update.errors import SignUpdateError
from sign_update.package.anchors import TAIL_ALIGNMENT, NewAnchor
from sign_update.package.version import Version
from sign_update.trust.budget import Budget
from sign_update.trust.policy import MAX_ANCHORS, Added, History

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
_ANCHORS = struct.Struct("<8s8s16s")  # Each place's rank, its sponsor, and how often it was taken.
_BOOTLOADER = struct.Struct("<Q2BHI16x")  # Without its last outcome.


class BootloaderNote(NamedTuple):
    """What the application's state area says of a bootloader that can replace itself."""

    sequence: int
    version: Version

    def note(self) -> Note:
        return Note(_BOOTLOADER.pack(self.sequence, *self.version), 1)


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
                anchors = state._note(NoteKind.ANCHORS)
                return replace(state, history=_with_added(state.history, anchors, bank))
        raise SignUpdateError("the state area has no valid bank, so the device would not boot")

    @property
    def bootloader(self) -> BootloaderNote:
        sequence, *version = _BOOTLOADER.unpack(self._note(NoteKind.BOOTLOADER).value)
        return BootloaderNote(sequence, Version(*version))

    @property
    def reserved(self) -> int:
        """The bytes of a bank that the added anchors and the lasting notes take from a journal."""
        lasting = [kind for kind in self.notes if kind >= NoteKind.ANCHORS]
        counted = len(lasting) - (NoteKind.FAILURES in lasting)
        return self._note(NoteKind.ANCHORS).number + 2 * counted * NOTE_SIZE

    def budget(self, allowed: int) -> Budget:
        counts = self._note(NoteKind.FAILURES).value
        kinds = range(NoteKind.FIRST_ATTEMPT, NoteKind.LAST_ATTEMPT + 1)
        attempts = frozenset(self.notes[kind].value for kind in kinds if kind in self.notes)
        return Budget(allowed, tuple(counts[:MAX_ANCHORS]), counts[MAX_ANCHORS], attempts)

    def marks_under(self, application: "State") -> tuple[int, ...]:
        """Another image's marks, without those of the places that have changed hands since."""
        then = struct.unpack_from("<8H", self._note(NoteKind.WHOSE_MARKS).value)
        now = struct.unpack("<8H", _ANCHORS.unpack(application._note(NoteKind.ANCHORS).value)[2])
        return tuple(m * (a == b) for m, a, b in zip(self.history.marks, then, now, strict=True))

    def _note(self, kind: int) -> Note:
        return self.notes.get(kind, Note())


def initial_state(history: History, notes: Mapping[int, Note] | None = None) -> bytes:
    """The start of a new device's state area. The rest of the area must be erased."""
    header = _HEADER.pack(_MAGIC, _VERSION, 1, _mask(history.revoked), *history.marks, 0)
    encoded = [note.encode(kind) for kind, note in sorted((notes or {}).items())]
    record = _RECORD.pack(_IDLE, *[0] * 10, _mask(notes or ()))
    return b"".join([_with_crc(header), *encoded, _with_crc(record)])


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


def _with_added(history: History, note: Note, bank: bytes) -> History:
    """The history with the ranks in the note of added anchors, and the keys in the bank's tail."""
    if note == Note():
        return history
    ranks, sponsors, _ = _ANCHORS.unpack(note.value)
    tail, added = bank[len(bank) - note.number + TAIL_ALIGNMENT :], []
    try:
        for place in (place for place in range(MAX_ANCHORS) if sponsors[place]):
            anchor, sponsor = NewAnchor.decode(tail), sponsors[place] - 1
            if (
                not (key := anchor.key())
                or sponsor >= MAX_ANCHORS
                or ranks[sponsor] <= ranks[place]
            ):
                raise ValueError("not an added anchor")
            added.append(Added(place, key, sponsor))
            tail = tail[anchor.size_in_tail :]
    except ValueError:
        raise SignUpdateError(
            "the state area's added anchors are damaged, or need a newer sign-update"
        ) from None
    revoked = history.revoked.difference(each.place for each in added)
    order = sorted(range(MAX_ANCHORS), key=ranks.__getitem__)
    return History(history.marks, revoked, tuple(added), tuple(order))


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
