"""`verify --device` foretells what the bootloader's own code does with sets of images."""

import random
from collections import Counter

from etslab.host_device import Flash, HostDevice
from etslab.product import KeyedProduct
from sign_update import api
from sign_update.image.memory import Memory

PRODUCT = KeyedProduct.make("ml-dsa-44", "ml-dsa-44", format=2)


def foretold(device, package, others):
    areas = [(area.address, device.read(name)) for name, area in device.build.areas.items()]
    try:
        api.Device.from_memory(Memory(areas), device.build).verify(package, together_with=others)
    except api.PackageError as error:
        return error.name
    return "ok"


def some_release(draw, target, around):
    version, least = (str(around + draw.choice([-2, 0, 0, 0])) for _ in range(2))
    by = draw.choice([0, 1, 1])
    revoke = [0] * (target == 0 and by == 1 and draw.random() < 0.3)
    needs = {1 - target: least} if draw.random() < 0.6 else None
    return PRODUCT.seal(PRODUCT.draft(version, by=[by], revoke=revoke, target=target, needs=needs))


def test_it_foretells_each_member_of_a_set():
    seen = Counter()
    for draw in map(random.Random, range(8)):
        others = [PRODUCT.draft("2", target=1).package()] * (draw.random() < 0.8)
        image, flash = PRODUCT.factory("2"), Flash(images=2)
        with HostDevice(PRODUCT, image, flash, others=others, target="host") as device:
            for around in range(3, 11):
                targets = draw.choice([[0], [1], [0, 1], [0, 1]])
                members = [some_release(draw, target, around) for target in targets]
                said = [
                    foretold(device, each, [other for other in members if other is not each])
                    for each in members
                ]
                for target, package in zip(targets, members, strict=True):
                    device.upload(package.data, permanent=True, target=target)
                assert device.boot().status == "ok"
                done = [device.outcome(target)[2] for target in targets]
                # The device names one culprit. The tool names each package's own fault.
                for ours, theirs in zip(said, done, strict=True):
                    assert ours == theirs or (theirs == "other-image-failed" and ours != "ok")
                seen.update(done)
    errors = {"unmet-dependency", "other-image-failed", "rollback", "untrusted-signer"}
    assert seen.keys() == {"ok", *errors}
