"""Well-signed packages that break a rule of docs/format-2.md, or use its room for later.

The tool must foretell each refusal by name, and the device must not read its key.
"""

import cbor2
import pytest

from etslab.product import firmware
from support.format2 import (
    COMPRESSED,
    DELTA,
    FULL,
    SHORT_NEW,
    SHORT_OLD,
    SMALL,
    both_take,
    encode,
    every_payload,
    factory,
    foretold,
    late_verdict,
    release,
    verdict,
)
from support.host import product
from support.model.release import (
    ANCHORS,
    BASE,
    CIPHER,
    CODING,
    DEPENDENCIES,
    DIGEST,
    ENCRYPTION,
    HEADER_SIZE,
    REVOKED,
    SIZE,
    Patch,
    anchor,
    cbor,
    dependency,
    suit_digest,
)

UNKNOWN_PARAMETER = -399


def listing(number, changes):
    return lambda made: made.listed[number].update(changes)


def copying(changes):
    return lambda made: made.copy_parameters.update(changes)


def choice(command, count):
    def change(made):
        sequences = made.choice()[1][:count]
        made.choice = lambda: [command, sequences]

    return change


def cipher(parameters):
    def change(made):
        info = cbor2.loads(made.copy_parameters[ENCRYPTION])
        info.value[1] = parameters
        made.copy_parameters[ENCRYPTION] = cbor(info)

    return change


def restamp(made, number, offset, field):
    """Changes a field of a payload's header, and lists the digest that results."""
    stored = made.stored[number]
    made.stored[number] = stored = stored[:offset] + field + stored[offset + len(field) :]
    made.listed[number][DIGEST] = suit_digest(stored)


def two_targets(made):
    made.components[1][0] = b"\1"


def for_later(made):
    made.copy_parameters[UNKNOWN_PARAMETER] = made.copy_parameters.pop(HEADER_SIZE)


def needing(*images):
    return {DEPENDENCIES: b"".join(dependency(image, (1, 0, 0, 0)) for image in images)}


def adding(*raw_keys):
    return {ANCHORS: b"".join(anchor("falcon-512", raw) for raw in raw_keys)}


def for_target(target, changes):
    def change(made):
        made.components = [[bytes([target]), slot] for _, slot in made.components]
        made.copy_parameters |= changes

    return change


RAW_KEYS = [b"\x09" + bytes([n]) * 896 for n in range(5)]
BAD_MANIFESTS = {
    "full payload last": lambda made: made.listed.append(made.listed.pop(FULL)),
    "full payload twice": lambda made: made.listed.append(made.listed[FULL]),
    "full payload of another size": listing(FULL, {SIZE: 1000}),
    "full payload with a base": listing(FULL, {BASE: bytes(32)}),
    "ten patches": lambda made: made.listed.extend([made.listed[DELTA]] * 8),
    "empty patch": listing(DELTA, {SIZE: 32}),
    "patch of 4 GiB": listing(DELTA, {SIZE: 2**32 + 100}),
    "coding 0": listing(DELTA, {CODING: 0}),
    "coding 257": listing(DELTA, {CODING: 257}),
    "negative coding": listing(DELTA, {CODING: -2}),
    "base with no coding": lambda made: made.listed[DELTA].pop(CODING),
    "short base": listing(DELTA, {BASE: bytes(31)}),
    "base as a SUIT digest": listing(DELTA, {BASE: suit_digest(SHORT_OLD)}),
    "payload with no digest": lambda made: made.listed[DELTA].pop(DIGEST),
    "payload with another member": listing(DELTA, {UNKNOWN_PARAMETER: 0}),
    "choice of none": choice(15, 0),
    "choice of one": choice(15, 1),
    "list as one sequence": choice(32, 3),
    "header of 31 bytes": copying({HEADER_SIZE: 31}),
    "header of 64 KiB": copying({HEADER_SIZE: 0x10200}),
    "header as large as the image": copying({HEADER_SIZE: 0x200 + len(SHORT_NEW)}),
    "no header size": lambda made: made.copy_parameters.pop(HEADER_SIZE),
    "later parameter in the header size's place": for_later,
    "coding among the copy's parameters": copying({CODING: 1}),
    "base among the copy's parameters": copying({BASE: bytes(32)}),
    "two targets": two_targets,
    "no dependencies": copying(needing()),
    "part of a dependency": copying({DEPENDENCIES: needing(1)[DEPENDENCIES] + b"\2"}),
    "dependency on image 4": copying(needing(4)),
    "dependency on image 257": copying(needing(257)),
    "dependency on the target": copying(needing(0)),
    "repeated dependency": copying(needing(1, 1)),
    "falling dependencies": copying(needing(2, 1)),
    "dependency of the bootloader": for_target(255, needing(0)),
    "no anchors": copying(adding()),
    "five anchors": copying(adding(*RAW_KEYS)),
    "repeated anchor": copying(adding(*RAW_KEYS[:2], RAW_KEYS[0])),
    "anchor with no key": copying(adding(b"")),
    "anchor with a long key": copying(adding(bytes(2593))),
    "anchor under another key's kid": copying({ANCHORS: adding(RAW_KEYS[0])[ANCHORS][:-1] + b"?"}),
    "anchor cut short": copying({ANCHORS: anchor("falcon-512", RAW_KEYS[0])[:-1]}),
    "anchor with a byte over": copying({ANCHORS: anchor("falcon-512", RAW_KEYS[0]) + b"\0"}),
    "anchor from image 1": for_target(1, adding(RAW_KEYS[0])),
    "anchor from the bootloader": for_target(255, adding(RAW_KEYS[0])),
    "revocation from image 1": for_target(1, {REVOKED: bytes(32)}),
    "format 1's cipher": cipher({1: -65532, 5: bytes(16)}),
    "an IV": cipher({1: CIPHER, 5: bytes(16)}),
    "flag with no encryption info": lambda made: made.copy_parameters.pop(ENCRYPTION),
}


@pytest.mark.parametrize("change", BAD_MANIFESTS.values(), ids=BAD_MANIFESTS)
def test_a_broken_rule_spoils_every_package_of_the_release(device, change):
    made = release()
    change(made)
    assert [verdict(device, data) for data in made.sign().values()] == ["bad-manifest"] * 3


@every_payload
def test_control_the_unchanged_release_is_taken(device, number):
    both_take(device, release(), number)


def test_an_image_size_does_not_wrap(device):
    made = release(full=False)
    made.image_parameters[SIZE] += 2**32
    assert verdict(device, made.sign()[DELTA]) == "bad-manifest"


@pytest.mark.parametrize("full", [True, False])
def test_nine_patches_and_no_more(device, full):
    delta = Patch(encode(SHORT_NEW, SHORT_OLD), SHORT_OLD)
    packages = release(patches=[delta] * 10, full=full).sign()
    assert (verdict(device, packages[9]), verdict(device, packages[10])) == (
        "bad-manifest",
        "bad-header",
    )
    both_take(device, release(patches=[delta] * 9, full=full), 9)


@pytest.mark.parametrize(
    ("number", "offset", "value", "name"),
    [
        (DELTA, 4, 10, "bad-header"),
        (DELTA, 5, 1, "bad-header"),
        (DELTA, 4, 3, "bad-manifest"),
        (DELTA, 4, COMPRESSED, "bad-manifest"),
        (DELTA, 4, FULL, "bad-manifest"),
        (FULL, 4, COMPRESSED, "bad-header"),
        (FULL, 16, 0, "bad-manifest"),
        (FULL, 28, 1, "bad-manifest"),
        (FULL, 28, 3, "format-too-new"),
        (DELTA, 28, 1, "bad-header"),
    ],
)
def test_a_signed_header_must_suit_the_manifest(device, number, offset, value, name):
    made = release()
    restamp(made, number, offset, bytes([value]))
    assert verdict(device, made.sign()[number]) == name


@pytest.mark.parametrize(("number", "name"), [(FULL, "bad-manifest"), (DELTA, "bad-header")])
def test_the_header_cannot_take_a_byte_from_the_payload(device, number, name):
    made = release()
    header_size = 32 if number else 0x200
    sizes = made.header(number, header_size + 1, len(made.stored[number]) - header_size - 1)
    restamp(made, number, 0, sizes)
    assert verdict(device, made.sign()[number]) == name


def test_a_patch_cannot_pass_for_another_of_its_size(device):
    delta = Patch(encode(SHORT_NEW, SHORT_OLD), SHORT_OLD)
    packages = release(patches=[delta, delta]).sign()
    assert verdict(device, packages[1][:32] + packages[2][32:]) == "bad-digest"


def test_the_installed_image_is_no_update(device, make_device):
    made = release()
    assert verdict(device, made.image + made.sign()[FULL][len(made.image) :]) == "bad-digest"

    keyless = product("none")
    made = release(of=keyless, full=False)
    device = make_device(SMALL, of=keyless, image=factory(of=keyless))
    assert verdict(device, both_take(device, made, DELTA, permanent=True)) == "bad-digest"


def test_a_patch_in_the_primary_slot_does_not_boot(device):
    packages = release(devices=[]).sign()
    for number, status in [(COMPRESSED, "bad-digest"), (FULL, "ok")]:
        device.erase("primary")
        device.write("primary", 0, packages[number])
        assert device.boot().status == status


@every_payload
def test_a_device_with_a_key_takes_nothing_plain(device, number):
    assert verdict(device, release(devices=[]).sign()[number]) == "not-encrypted"


@pytest.mark.parametrize("place", [0, 31, 32, 39])
def test_a_wrapped_key_with_the_wrong_tag(device, place):
    made = release()
    info = bytearray(made.copy_parameters[ENCRYPTION])
    info[place - 40] ^= 1
    made.copy_parameters[ENCRYPTION] = bytes(info)
    assert late_verdict(device, made.sign()[DELTA]) == "key-unwrap-failed"


def test_a_patch_must_fit_with_its_result(device):
    """The package takes three strides after the first, and the slot's last sector is not used."""
    room = SMALL.areas()["secondary"].size - 5 * SMALL.sector

    def sized(size):
        body = bytes(size - 0x200)
        return release(body, patches=[Patch(encode(body))])

    assert 2 * SMALL.sector < len(sized(room).sign()[COMPRESSED]) <= 3 * SMALL.sector
    assert verdict(device, sized(room + 1).sign()[COMPRESSED]) == "too-large"
    assert foretold(device, sized(room + 1).sign()[FULL]) == "ok"
    both_take(device, sized(room), COMPRESSED)


@pytest.mark.parametrize("size", [SMALL.slot, 2**31, 2**32 - 1])
def test_a_small_patch_with_a_large_image(device, size):
    made = release(full=False)
    made.image_parameters[SIZE] = size
    assert verdict(device, made.sign()[DELTA]) == "too-large"


def test_the_order_of_errors(device):
    other = firmware(300, "other")
    made = release(base=other, full=False)
    assert verdict(device, made.sign()[DELTA]) == "wrong-base"
    made.image_parameters[SIZE] = SMALL.slot
    assert verdict(device, made.sign()[DELTA]) == "too-large"
    made.listed[-1][CODING] = 2
    assert verdict(device, made.sign()[DELTA]) == "unsupported-payload"
    made.listed[-1][DIGEST] = suit_digest(other)
    assert verdict(device, made.sign()[DELTA]) == "bad-digest"
    made.sequence = 0
    assert verdict(device, made.sign()[DELTA]) == "rollback"


def test_a_dependency_on_an_image_that_is_not_there(device):
    made = release()
    made.copy_parameters |= needing(1, 2, 3)
    assert {verdict(device, data) for data in made.sign().values()} == {"unmet-dependency"}


def test_an_anchor_that_the_model_adds_can_sign(device):
    newcomer, made = product("none").signers[0], release()
    later = release(SHORT_OLD, SHORT_NEW, 3)
    later.signers = [newcomer]
    assert verdict(device, later.sign()[FULL]) == "untrusted-signer"
    made.copy_parameters |= adding(newcomer.public.raw)
    both_take(device, made, DELTA, permanent=True)
    both_take(device, later, DELTA)


@pytest.mark.parametrize("target", [1, 3, 4, 254, 255])
def test_room_for_another_target(device, target):
    """It is refused as such even if it is below the application's floor."""
    made = release(target=target, major=0)
    assert {verdict(device, data) for data in made.sign().values()} == {"wrong-target"}


@pytest.mark.parametrize("value", [0, b"x" * 3000, [[{}]]], ids=["number", "bytes", "nested"])
@pytest.mark.parametrize("revoke", [0, 1])
def test_room_for_more_parameters(device, value, revoke):
    made = release(revoke=[product().device_key.public] * revoke)
    made.copy_parameters |= {UNKNOWN_PARAMETER - more: value for more in range(1 + revoke)}
    assert {verdict(device, data) for data in made.sign().values()} == {"format-too-new"}


@pytest.mark.parametrize(("coding", "other"), [(2, FULL), (255, DELTA)])
def test_room_for_another_coding(device, coding, other):
    made = release()
    made.listed[COMPRESSED][CODING] = coding
    assert verdict(device, made.sign()[COMPRESSED]) == "unsupported-payload"
    both_take(device, made, other)
