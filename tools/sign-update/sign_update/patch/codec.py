"""A whole patch: its header, its table and its operations."""

from collections.abc import Iterable

from sign_update.errors import SignUpdateError
from sign_update.patch import thumb
from sign_update.patch.coder import WORD, Coder, Decoder, Encoder, Kind, malformed, signed
from sign_update.patch.operations import Machine
from sign_update.patch.planning import plan
from sign_update.patch.relocation import MAX_STEPS, Relocation, Step

MAX_SIZE = 8 * 1024 * 1024
"""Bytes of a result, and of a base."""

_STORED = b"\xff\xff"
_TABLES, _STEP_SIZE = 6400, 8


def encode(new: bytes, old: bytes | None = None, address: int | None = None) -> bytes:
    """Return a patch that makes `new` from `old`, or from nothing. It is at most 2 bytes longer.

    `address` is where the first byte of `old` lies on the device. Without it, it is inferred.
    """
    base = old or b""
    _check_sizes(len(new), len(base))
    if address is not None and not 0 <= address <= WORD:
        raise SignUpdateError(f"the firmware's address, {address:#x}, does not fit 32 bits")
    if not new:
        return _STORED
    relocation, operations = plan(new, base, address)
    return min(_STORED + new, write(relocation, base, operations), key=len)


def write(relocation: Relocation, base: bytes, operations: Iterable[tuple[int, int]]) -> bytes:
    """Return the patch of these operations, which are as for `Machine.step`."""
    encoder = Encoder(_weight_count(len(relocation.steps)))
    _code_table(encoder, relocation)
    machine = Machine(encoder, thumb.to_bytes(relocation.apply(base)))
    for operation, argument in operations:
        machine.step(operation, argument)
    return len(relocation.steps).to_bytes(2, "little") + encoder.finish()


def decode(patch: bytes, old: bytes | None, size: int) -> bytes:
    """Return the `size` bytes that `patch` makes from `old`, or raise `PackageError`.

    A patch does not name its base: with a wrong one, it is malformed or gives wrong bytes.
    """
    base = old or b""
    _check_sizes(size, len(base))
    header, stream = patch[:2], patch[2:]
    if header == _STORED:
        if len(stream) != size:
            raise malformed(f"it stores {len(stream):,} bytes, and not {size:,}")
        return stream
    step_count = int.from_bytes(header, "little")
    if step_count > MAX_STEPS:
        raise malformed(f"it has {step_count} steps, and the limit is {MAX_STEPS}")

    decoder = Decoder(_weight_count(step_count), stream)
    relocation = _code_table(decoder, Relocation(0, (Step(0, 0),) * step_count))
    machine = Machine(decoder, thumb.to_bytes(relocation.apply(base)))
    for _ in range(0, size, 2):
        machine.step()
    decoder.finish()
    return machine.result[:size]


def _check_sizes(*sizes: int) -> None:
    if max(sizes) > MAX_SIZE:
        raise SignUpdateError(
            f"firmware of {max(sizes):,} bytes is too large for a delta or for compression: "
            f"the limit is {MAX_SIZE:,}"
        )


def _weight_count(step_count: int) -> int:
    return _TABLES - _STEP_SIZE * step_count


def _code_table(coder: Coder, relocation: Relocation) -> Relocation:
    """Write `relocation`, or read one that has as many steps."""

    def follow(kind: Kind, last: int, value: int) -> int:
        coder.symbol(kind)
        return last + coder.number(signed(value - last, 32)) & WORD

    address = follow(Kind.GAP, 0, relocation.address)
    steps = [Step(0, 0)]
    for start, shift in relocation.steps:
        last = steps[-1]
        steps.append(
            Step(follow(Kind.GAP, last.start, start), follow(Kind.SHIFT, last.shift, shift))
        )
        _check_order(last, steps[-1])
    return Relocation(address, tuple(steps[1:]))


def _check_order(step: Step, following: Step) -> None:
    if following.start <= step.start:
        raise malformed("its steps are out of order")
