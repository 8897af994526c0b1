"""The budget of failed decapsulations, against the signer's attack on the device key.

tests/kem_comparison/test_long_term_key.py explains the attack. Here the question "is the message
zero?" is a release whose content key is wrapped for that guess. ETS_WHOLE_KEY=1 asks for all 768
coefficients, and makes 1,000 honest updates in each format.
"""

import functools
import itertools
import os
import random
from dataclasses import replace

import pytest
from cryptography.hazmat.primitives.keywrap import aes_key_wrap
from kyber_py.ml_kem import ML_KEM_768

from etslab.host_device import ENTROPY_ABSENT, KIB, Flash
from etslab.product import KeyedProduct
from sign_update.keys import generate_key
from sign_update.package import cipher
from sign_update.package.recipient import wrapping_key
from sign_update.trust.signing import cosign
from support.host import install, refusal
from support.kem_models import g, h

WHOLE = os.environ.get("ETS_WHOLE_KEY") == "1"
BUDGET = 4
EVERYDAY, SPARE, ROOT = range(3)
ROOMY = Flash(slot=16 * KIB, bank=20 * KIB)


@functools.cache
def _product():
    return KeyedProduct.make("ml-dsa-44", "ml-dsa-44", "ml-dsa-44")


@pytest.fixture(params=[1, 2], ids=["format-1", "format-2"])
def product(request):
    return replace(_product(), format=request.param)


@pytest.fixture
def device(make_device, product):
    return make_device(ROOMY, of=product, target="host")


def left(device):
    return [anchor.failures_left for anchor in device.anchors()]


class LockedOutError(Exception):
    pass


def question(product, signer, place, t):
    """A release that decapsulates just if that coefficient of the key is at least t."""
    row, j = divmod(place, 256)
    u = (64 << (2560 * row)).to_bytes(960, "little")
    c = u + ((4 + t) << (4 * j)).to_bytes(128, "little")
    release = product.draft("1.1.0", 16, by=[signer], header_size=32)
    package = product.seal(release)
    # The thief chooses the content key. Unwrapping it only spares making the package by hand.
    content_key = package.recipient.unwrap(product.device_key, package.format)
    k = wrapping_key(g(bytes(32) + h(product.device_key.public.raw))[0], c, package.format)
    if package.format == 1:
        wrapped = aes_key_wrap(k, content_key)
    else:
        wrapped, _ = cipher.key_wrapper(content_key)(k)
    guess = package.recipient._replace(ciphertext=c, wrapped_key=wrapped)
    manifest = replace(package.manifest, encryption=package.manifest.encryption._replace(to=guess))
    package = replace(package, envelope=replace(package.envelope, manifest=manifest))
    return cosign(package, release.signers[0])


def failing(product, signer, place=0):
    """No coefficient is as large as 3."""
    return question(product, signer, place, 3).data


class Thief:
    """Sees all that a boot does until they cut the power, and takes back a package that fails.

    Their cuts fall in the charge, in the refund and after it, and tear a write or leave it weak.
    """

    def __init__(self, device, seed=0):
        self.device, self.chance = device, random.Random(seed)
        self.coefficients, self.failures = [], 0

    def ask(self, signer, t):
        device = self.device
        data = question(device.product, signer, len(self.coefficients), t).data
        for tries in itertools.count():
            device.upload(data)
            run = device.boot(
                cut_at=self.chance.randint(1, 14 + tries),  # a change of bank takes more than 14
                seed=self.chance.getrandbits(32),
                fade=self.chance.random() < 0.3,
            )
            if any("budget-spent" in line for line in run.log):
                assert run.key_reads == 0
                raise LockedOutError
            succeeded = "decapsulated" in run.log
            if not succeeded:
                device.erase("secondary")
            while device.boot().operations:  # a success is refunded, tried and reverted
                pass
            if run.key_reads:
                self.failures += not succeeded
                return succeeded

    def recover(self, count, signer=EVERYDAY):
        while len(self.coefficients) < count:
            low, high = -2, 2
            while low < high:
                t = (low + high + 1) // 2
                low, high = (t, high) if self.ask(signer, t) else (low, t - 1)
            self.coefficients.append(low % 3329)

    def is_locked_out(self, signer=EVERYDAY):
        with pytest.raises(LockedOutError):
            self.recover(len(self.coefficients) + 50, signer)
        return True


def key_coefficients(product):
    secret = ML_KEM_768.key_derive(product.device_key.secret)[1]
    rows = (ML_KEM_768.R.decode(secret[384 * row :][:384], 12, is_ntt=True) for row in range(3))
    return [c % 3329 for row in rows for c in row.from_ntt().coeffs]


def change_anchors(device, version, by, add=(), revoke=()):
    keys = [key.public for key in add]
    release = device.product.draft(version, by=[by], add=keys, revoke=revoke)
    install(device, device.product.seal(release), permanent=True)


def new_keys(count):
    return [generate_key("ml-dsa-44") for _ in range(count)]


def test_with_no_budget_the_signer_recovers_the_key(make_device, product):
    thief = Thief(make_device(ROOMY, of=product, target="host", options={"budget": 0}))
    count = 768 if WHOLE else 12
    thief.recover(count)
    assert thief.coefficients == key_coefficients(product)[:count]
    print(f"{count} coefficients, with {thief.failures} failures")


@pytest.mark.parametrize("seed", range(40 if WHOLE else 2))
def test_with_it_they_learn_at_most_4_failures(device, product, seed):
    thief = Thief(device, seed)
    assert thief.is_locked_out()
    assert 0 < thief.failures <= BUDGET
    assert thief.coefficients == key_coefficients(product)[: len(thief.coefficients)]
    assert left(device) == [0, BUDGET, BUDGET]
    assert refusal(device, product.update("2.0.0").data) == "budget-spent"

    recovery = product.draft("2.0.0", by=[SPARE], revoke=[EVERYDAY])
    install(device, product.seal(recovery), permanent=True)
    assert left(device) == [BUDGET, BUDGET]


def test_adding_anchors_gains_the_thief_nothing(device):
    thief = Thief(device)
    first, second, third, fourth = new_keys(4)
    change_anchors(device, "1.0.1", EVERYDAY, [first, second])
    change_anchors(device, "1.0.2", first, [third])
    for place, key in enumerate((second, third, EVERYDAY)):
        device.upload(failing(device.product, key, place))
        assert device.boot().key_reads
    # A place that changes hands starts from 0, but its sponsor's account does not.
    change_anchors(device, "1.0.3", EVERYDAY, [fourth], revoke=[first, second])
    assert all(thief.is_locked_out(key) for key in (fourth, EVERYDAY))
    assert 3 + thief.failures <= BUDGET
    assert left(device) == [0, BUDGET, BUDGET, 0]


def test_a_key_that_the_root_added_cannot_spend_the_roots_budget(device):
    (key,) = new_keys(1)
    change_anchors(device, "1.0.1", ROOT, [key])
    thief = Thief(device)
    assert thief.is_locked_out(key)
    assert thief.failures <= BUDGET
    assert left(device) == [BUDGET, BUDGET, BUDGET, 0]


def test_a_thief_of_the_root_gets_8_budgets_from_all_that_they_add(device):
    failures, keys = 0, new_keys(10)
    for number, key in enumerate(keys):
        change_anchors(device, f"1.0.{number + 1}", ROOT, [key], revoke=keys[:number][-1:])
        for place in range(BUDGET + 1):
            device.upload(failing(device.product, key, place))
            failures += device.boot().key_reads > 0
    assert failures == 8 * BUDGET
    assert left(device) == [BUDGET, BUDGET, BUDGET, 0]


def test_another_guess_at_the_same_ciphertext_is_another_attempt(device, product):
    for _ in range(BUDGET):
        device.upload(failing(product, EVERYDAY))
        assert device.boot().log[-2].endswith("key-unwrap-failed")
    assert refusal(device, failing(product, EVERYDAY)) == "budget-spent"


def cut_after_the_key_was_read(device, data):
    device.upload(data)
    start = device.snapshot()
    for cut_at in itertools.count(1):
        device.restore(start)
        if device.boot(cut_at=cut_at).key_reads:
            return


def test_an_open_attempt_is_repeated_even_when_the_budget_is_spent(device, product):
    honest = product.update("2.0.0")
    cut_after_the_key_was_read(device, honest.data)
    for place in range(BUDGET - 1):
        device.upload(failing(product, EVERYDAY, place))
        device.boot()
    assert left(device)[EVERYDAY] == 0
    install(device, honest)
    assert left(device)[EVERYDAY] == 1


def test_a_try_without_entropy_costs_nothing_and_refunds_no_failure(device, product):
    data = failing(product, EVERYDAY)
    for entropy, expected in [(ENTROPY_ABSENT, 0), (0, 1), (ENTROPY_ABSENT, 1), (0, 1)]:
        device.upload(data)
        device.boot(entropy=entropy)
        assert left(device)[EVERYDAY] == BUDGET - expected


def test_ordinary_power_cuts_never_spend_it(device, product):
    """Each update is cut up to 6 times, mostly near its charge and its refund."""
    chance, cuts = random.Random(0), 0
    for number in range(1000 if WHOLE else 25):
        package = product.update(f"2.0.{number}", 16)
        device.upload(package.data, permanent=True)
        for _ in range(chance.randint(1, 6)):
            cut_at = chance.randint(1, chance.choice([12, 12, 40]))
            run = device.boot(
                cut_at=cut_at, seed=chance.getrandbits(32), fade=chance.random() < 0.3
            )
            cuts += run.status == "power-cut"
            assert left(device)[EVERYDAY] >= BUDGET - 1
        assert device.boot().version == str(package.version)
        while device.boot().operations:
            pass
        assert left(device) == [BUDGET] * 3
    print(f"{cuts} cuts")


def test_a_thief_cannot_make_the_device_forget_the_spares_open_attempt(device, product):
    """Their three failures and the spare's attempt fill the places, and each release needs one."""
    for place in range(BUDGET - 1):
        device.upload(failing(product, EVERYDAY, place))
        device.boot()
    recovery = product.seal(product.draft("2.0.0", by=[SPARE], revoke=[EVERYDAY]))
    for _ in range(3 * BUDGET):
        cut_after_the_key_was_read(device, recovery.data)
        install(device, product.update("1.1.0", 16), permanent=True)
        assert left(device)[SPARE] == BUDGET - 1
    install(device, recovery, permanent=True)
    assert left(device) == [BUDGET, BUDGET]
