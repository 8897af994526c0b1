"""Corners of adding and revoking anchors, on the real core."""

from dataclasses import replace

import pytest

from etslab.host_bootloader import bootloader
from etslab.host_device import BOOTLOADER, KIB, Flash
from etslab.product import KeyedProduct
from sign_update.keys import generate_key
from support.host import boot_with_a_weak_end, install, with_signature

ROOMY = Flash(bank=20 * KIB)


def test_a_weak_first_record_of_a_bank_loses_no_anchor(make_device):
    product, key = KeyedProduct.make("falcon-512", "falcon-512"), generate_key("falcon-512")
    device = make_device(ROOMY, of=product)
    install(device, product.seal(product.draft("1.1.0", by=[1], revoke=[0], add=[key.public])))
    device.confirm()
    boot_with_a_weak_end(device)
    device.upload(b"no package")
    device.boot()  # records its refusal in that bank
    device.boot()
    assert key.public.kid[:4] in [anchor.kid for anchor in device.anchors()]


def test_added_keys_cannot_revoke_one_of_the_spares_that_added_them(make_device):
    product = KeyedProduct.make(*["falcon-512"] * 4, threshold=2)
    keys = [generate_key("falcon-512") for _ in range(2)]
    device = make_device(ROOMY, of=product, image=product.draft("1.0.0", by=[0, 1]).package())
    added = [key.public for key in keys]
    for release in (
        product.draft("1.1.0", by=[2, 3], revoke=[0, 1], add=added),
        product.draft("1.2.0", by=keys, revoke=[2]),
    ):
        device.upload(product.seal(release).data, permanent=True)
        device.boot()
    install(device, product.seal(product.draft("1.3.0", by=[2, 3], revoke=keys)), permanent=True)


def test_a_revert_erases_the_receipt_of_a_confirmation(make_device):
    product = KeyedProduct.make("falcon-512", format=2)
    device, package = make_device(of=product), product.update("2.0.0")
    token = package.recipient.receipts(product.device_key, package.envelope.digest).confirmed
    install(device, package)
    assert device.holds(token[:8], "state")
    assert device.boot().version == "1.0.0+0"
    assert not device.holds(token[:8], "state")
    assert not device.holds(token[8:], "state")


@pytest.mark.long
@pytest.mark.parametrize("revoking", [True, False], ids=["as documented", "control"])
@pytest.mark.parametrize("trick", ["co-signs", "adds it first"])
def test_a_thief_does_not_become_the_root_when_the_algorithm_changes(make_device, trick, revoking):
    product, stolen, root = KeyedProduct.make("ml-dsa-44", "ml-dsa-44", format=2), 0, 1
    falcon, thiefs = generate_key("falcon-512"), generate_key("falcon-512")
    flash = Flash(bank=16 * KIB, bootloader=4 * KIB)
    device = make_device(flash, of=product, target="host")

    def installs(version, **options):
        device.upload(product.seal(product.draft(version, **options)).data, permanent=True)
        device.power_on()
        return device.outcome(options.get("target", 0))[2] == "ok"

    if trick == "adds it first":
        assert installs("1.0.1", by=[stolen], add=[falcon.public])
    signers = [stolen, root] if trick == "co-signs" else [root]
    assert installs("1.1.0", by=signers, add=[falcon.public], revoke=[stolen] * revoking)
    installs("1.1.1", by=[stolen], add=[thiefs.public])
    assert installs("1.2.0", by=[falcon])

    so_far = device.snapshot()
    device = make_device(flash, of=product, target="host", options={"signature": "falcon-512"})
    device.restore(so_far)
    body = bootloader(replace(device.build, signatures=(falcon.algorithm,)), "9.0.0")
    roots = [installs("9.0.0", by=[key], target=BOOTLOADER, body=body) for key in (falcon, thiefs)]
    assert roots == [revoking, not revoking]


@pytest.mark.parametrize("wrong_algorithm", [False, True])
def test_a_bad_signature_in_the_name_of_an_added_key_bricks_nothing(make_device, wrong_algorithm):
    product = KeyedProduct.make("falcon-512", "falcon-512", format=2)
    key = generate_key("falcon-512")
    options = {"target": "host", "options": {"quick_boot": 1}}
    device = make_device(Flash(bank=12 * KIB), of=product, **options)

    def forged(draft):
        algorithm = 1 if wrong_algorithm else key.public.algorithm.cose
        return with_signature(product.seal(draft), algorithm, key.public.kid, b"x").data

    device.upload(forged(product.draft("2.0.0", by=[1], revoke=[0], add=[key.public])))
    device.boot()
    device.confirm()
    assert [device.boot().version for _ in range(2)] == ["2.0.0+0"] * 2

    device.upload(forged(product.draft("3.0.0", by=[1])))
    device.boot()
    assert device.outcome()[2] == "bad-signature"
