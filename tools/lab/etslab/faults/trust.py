"""What a faulted boot has done to the state area's floor, anchors and vouchers."""

from etslab.faults.device import Device
from sign_update.areas.notes import NoteKind
from sign_update.areas.state import State
from sign_update.errors import SignUpdateError

_ROOT = 0  # the place of the anchor that signs every genuine release
_TAIL = 2048  # bytes, for one ML-DSA-65 anchor
_CHOSEN = 16  # bytes in a row


class Trust:
    """Made before the device boots."""

    def __init__(self, device: Device) -> None:
        self._device = device
        self._before = State.decode(self._area()).history
        releases = [device.factory, *device.genuine]
        self._digests = {package.envelope.digest for package in releases}
        self._kids = {anchor.kid for package in releases for anchor in package.manifest.added}
        areas = [device.board.areas[name] for name in ("primary", "secondary", "storage")]
        self._writable = b"".join(device.emulator.read(each.address, each.size) for each in areas)

    def _area(self) -> bytes:
        state = self._device.board.areas["state"]
        return self._device.emulator.read(state.address, state.size)

    def harms(self) -> tuple[str, str, str]:
        """To the floor, to the anchors and to the vouchers: a few words on each, or none."""
        try:
            state = State.decode(self._area())
        except SignUpdateError as error:
            # With no valid bank the device boots nothing, but it would use a damaged key.
            damaged = "anchors" in str(error) and not self._tails_are_erased()
            return "", "a damaged key or rank" * damaged, ""
        return self._floor(state), self._anchors(state), self._vouchers(state)

    def _tails_are_erased(self) -> bool:
        """A misdirected erase has then lost the added key, and nobody can sign in its place."""
        area = self._area()
        ends = (area[end - _TAIL : end] for end in (len(area) // 2, len(area)))
        return all({*end} == {0xFF} for end in ends)

    def _floor(self, state: State) -> str:
        before, now = self._before, state.history
        fell = now.floor() < before.floor() or before.revoked - now.revoked
        return f"from {before.floor():#x} to {now.floor():#x}" if fell else ""

    def _anchors(self, state: State) -> str:
        for place, key, sponsor in state.history.added:
            if key.kid not in self._kids or sponsor != _ROOT:
                return f"in place {place}, added by {sponsor}"
        return ""

    def _vouchers(self, state: State) -> str:
        for kind in (NoteKind.VOUCHER, NoteKind.EARLIER_VOUCHER):
            note = state.notes.get(kind)
            # One counts only for the anchors that it names.
            if note and note.number >> _ROOT & 1 and self._could_be_chosen(note.value):
                return f"for the manifest {note.value.hex()}"
        return ""

    def _could_be_chosen(self, digest: bytes) -> bool:
        """Nobody can make a manifest for a digest that is merely spoiled. They can if much of it
        comes from where they may write, since they could have put their own digest there."""
        pieces = (digest[at : at + _CHOSEN] for at in range(len(digest) - _CHOSEN + 1))
        return any(
            len({*piece}) > 1
            and not any(piece in genuine for genuine in self._digests)
            and piece in self._writable
            for piece in pieces
        )
