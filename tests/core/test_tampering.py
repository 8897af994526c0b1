"""Any change to a package leaves the old firmware booting, and the key unread."""

import random

import pytest

from etslab.host_device import KIB, Flash
from etslab.product import KeyedProduct
from support.host import install, product, refusal
from support.long import long

SMALL = Flash(sector=1 * KIB, slot=8 * KIB, bank=8 * KIB)


@pytest.fixture(params=[long("ml-dsa-65"), "falcon-512", "fleet"])
def subject(request, make_device):
    # ML-DSA under the sanitizers would take minutes; the other two run the same parser under them.
    plain_build = request.param == "ml-dsa-65"
    of = KeyedProduct.make("ml-dsa-65") if plain_build else product()
    draft = of.draft("2.0.0", 40, header_size=64)
    package = of.seal_for_fleet(draft, 3, 5) if request.param == "fleet" else of.seal(draft)
    image = of.draft("1.0.0", 1, header_size=32).package()
    return make_device(
        SMALL, of=of, image=image, target="host" if plain_build else "sanitized"
    ), package


def test_every_changed_byte(subject):
    device, package = subject
    chance = random.Random(1)
    errors = set()
    for offset in range(package.size):
        data = bytearray(package.data)
        data[offset] ^= chance.choice([1 << chance.randrange(8), chance.randrange(1, 256)])
        errors.add(refusal(device, bytes(data)))
    assert {"bad-header", "bad-tlv", "bad-envelope", "bad-manifest", "bad-signature"} < errors
    assert ("bad-fleet-proof" in errors) == bool(package.fleet)
    assert install(device, package).key_reads  # the control


def test_every_truncation(subject):
    device, package = subject
    data = package.data
    # Erased flash completes a package that happens to end in 0xff.
    for size in range(len(data.rstrip(b"\xff"))):
        refusal(device, data[:size])
    assert install(device, package).key_reads
