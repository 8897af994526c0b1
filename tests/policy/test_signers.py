"""Trust anchors, thresholds, hybrid signing and revocation, on the emulated nRF52840.

Everything goes through the commands. Each package is also put to `verify --device`, which must
foretell what the device does, down to the error's name.
"""

import dataclasses
import json
from pathlib import Path

import pytest

from etslab.build import build
from sign_update import api
from sign_update.package import Signature
from support import token
from support.long import long
from support.tool import PRODUCT, make_key, refusal, sign, sign_arguments, sign_update, startable

BOARD = "nrf52840dk"
HIGHEST = "255.255.65535+4294967295"
KEYS = {
    **dict.fromkeys(["a", "b", "c", "stranger"], "ml-dsa-65"),
    "p256": "ecdsa-p256",
    "ed": "ed25519",
    "device": "ml-kem-768",
}


@pytest.fixture(autouse=True)
def _keys(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("app.bin").write_bytes(startable(b"any bytes stand in for firmware"))
    for name, algorithm in KEYS.items():
        make_key(name, algorithm)


def release(signers, version, *options, encrypted=True):
    keys = [word for name in signers.split() for word in ("-k", f"{name}.pem")]
    return sign(*keys, "-v", version, *["-E", "device.pub"] * encrypted, *options, key=None)


def with_signatures(package, *signatures):
    """What anyone can do to a package: take signatures away, or add some."""
    envelope = dataclasses.replace(package.envelope, signatures=signatures)
    return dataclasses.replace(package, envelope=envelope)


class SimulatedDevice:
    def __init__(self, trusted, factory, *options, key="device.pem"):
        folder = build(".", "cortex-m4", board=BOARD, signature="ml-dsa-65,ecdsa-p256,ed25519")
        Path("factory.bin").write_bytes(factory.data)
        trust = [word for name in trusted for word in ("--trust", f"{name}.pub")]
        self.warnings = sign_update(
            *["provision", "--board", BOARD, "--bootloader", folder / "bootloader.hex", *PRODUCT],
            *[*trust, *options, "--device-key", key, "--image", "factory.bin", "-o", "flash.hex"],
        ).stderr.splitlines()
        self.version = str(factory.version)

    def boot(self, *options):
        command = ["simulate", "--board", BOARD, "flash.hex", "--save", "flash.hex", "--json"]
        report = json.loads(sign_update(*command, *options).stdout)
        assert report["outcome"] == "booted"
        return report

    def _offer(self, package, error):
        Path("offer.bin").write_bytes(package.data)
        verify = ["verify", "--json", "--device", "flash.hex", "offer.bin"]
        assert json.loads(sign_update(*verify, status=bool(error)).stdout)["error"] == error
        report = self.boot("--upload", "offer.bin")
        assert report["error"] == error
        return report

    def refuses(self, package, error):
        report = self._offer(package, error)
        assert (report["action"], report["key_reads"]) == ("refused", 0)
        assert report["version"] == self.version

    def tries(self, package):
        report = self._offer(package, None)
        assert (report["action"], report["version"]) == ("installed", str(package.version))
        assert report["key_reads"] > 0

    def takes(self, package):
        self.tries(package)
        self.version = str(package.version)
        assert self.boot("--confirm")["version"] == self.version

    @property
    def history(self):
        return api.Device.load("flash.hex").state.history


def new_device(trusted, signers, *options):
    return SimulatedDevice(trusted.split(), release(signers, "1", encrypted=False), *options)


def test_a_package_signed_in_the_token_installs(tmp_path):
    with token.new_token(tmp_path, ["ml-dsa-65"]):
        key = token.uri("ml-dsa-65", f"&pin-value={token.PIN}")
        sign_update("getpub", "-k", key, "-o", "token.pub")
        factory = sign("-v", "1", key=key)
        update = sign("-v", "2", "-E", "device.pub", key=key)
    SimulatedDevice(["token"], factory).takes(update)


def test_two_of_three():
    device = new_device("a b c", "a b", "--threshold", 2)
    alone = release("a", "2")
    [signature] = alone.signatures
    again = api.cosign(alone, api.load_private_key("a.pem")).signatures[0]
    assert again != signature
    device.refuses(alone, "too-few-signatures")
    device.refuses(with_signatures(alone, signature, signature), "bad-envelope")
    device.refuses(with_signatures(alone, signature, again), "bad-envelope")
    renamed = signature._replace(kid=api.load_public_key("b.pub").kid)
    device.refuses(with_signatures(alone, signature, renamed), "bad-signature")
    device.refuses(release("a stranger", "2"), "too-few-signatures")
    device.takes(api.cosign(alone, api.load_private_key("c.pem")))
    assert device.history.marks[:3] == (2 << 56, 1 << 56, 2 << 56)


@pytest.mark.parametrize("classical", [long("p256"), "ed"])
def test_hybrid_refuses_either_half_alone(classical):
    device = new_device(f"{classical} a", f"a {classical}", "--hybrid")
    package = release(f"a {classical}", "2")
    first, second = package.signatures
    device.refuses(with_signatures(package, first), "too-few-signatures")
    device.refuses(with_signatures(package, second), "too-few-signatures")
    spoilt = second._replace(value=second.value[::-1])
    device.refuses(with_signatures(package, first, spoilt), "bad-signature")
    device.takes(package)


def test_classical_signatures_count_only_beside_a_post_quantum_one():
    device = new_device("a p256 ed", "a ed", "--threshold", 2)
    package = release("a p256 ed", "2")
    device.refuses(with_signatures(package, *package.signatures[1:]), "too-few-signatures")
    device.takes(with_signatures(package, *package.signatures[:2]))


def test_strangers_are_skipped_and_live_keys_must_verify():
    device = new_device("a b", "a", "--prepared", 1)
    device.refuses(release("stranger", "2"), "untrusted-signer")
    device.refuses(release("a", "2", "--external", "b.pub"), "bad-signature")
    package = release("a b", "2")
    first, second = package.signatures
    device.refuses(with_signatures(package, first, second._replace(algorithm=-48)), "bad-signature")
    device.takes(with_signatures(package, Signature(-7, bytes(32), b"unknown"), first))


def test_the_example_revokes_its_signers_predecessor(shared):
    folder = shared / "packages"
    factory, update, revoke = (
        api.read_package(folder / f"{name}.bin") for name in ("factory", "update", "revoke")
    )
    trusted = [folder / "signer", folder / "spare-signer"]
    device = SimulatedDevice(trusted, factory, key=folder / "device-0.pem")
    device.takes(update)
    device.takes(revoke)
    assert device.history.revoked == {0}
    later = ["-v", "9", "-E", folder / "device-0.pub"]
    device.refuses(sign(*later, key=folder / "signer.pem"), "untrusted-signer")
    device.takes(sign(*later, key=folder / "spare-signer.pem"))


def test_only_a_later_post_quantum_signer_revokes():
    device = new_device("a b ed", "a")
    device.refuses(release("a", "2", "--revoke", "b.pub"), "revocation-not-allowed")
    device.refuses(release("a ed", "2", "--revoke", "b.pub"), "revocation-not-allowed")
    device.refuses(release("b", "2", "--revoke", "ed.pub"), "revocation-not-allowed")
    device.takes(release("a", "2", "--revoke", "stranger.pub"))
    assert device.history.revoked == set()


def test_a_revoked_key_does_not_count_even_for_the_release_that_revokes_it():
    device = new_device("a b c", "a b", "--threshold", 2)
    device.refuses(release("a c", "2", "--revoke", "a.pub"), "too-few-signatures")
    device.takes(release("b c", "2", "--revoke", "a.pub"))
    device.refuses(release("a b", "3"), "too-few-signatures")
    # Revoking it again does no harm, and nor does a bad signature under its name.
    device.takes(release("b c", "3", "--revoke", "a.pub", "--external", "a.pub"))


def test_the_spare_recovers_a_device_from_the_highest_sequence_number():
    device = new_device("a b", "a")
    device.takes(release("a", HIGHEST))
    device.refuses(release("b", "2"), "rollback")
    device.takes(release("b", "2", "--revoke", "a.pub"))
    device.refuses(release("a", HIGHEST), "untrusted-signer")
    device.refuses(release("b", "1.9"), "rollback")
    device.takes(release("b", "2"))


def test_a_trial_that_reverts_revokes_nothing():
    device = new_device("a b", "a")
    device.tries(release("b", "3", "--revoke", "a.pub"))
    assert "on-trial" in refusal("verify", "--device", "flash.hex", "offer.bin")
    assert device.boot()["action"] == "reverted"
    device.takes(release("a", "2"))


def test_a_factory_image_can_revoke():
    device = SimulatedDevice(["a", "b"], release("b", "1", "--revoke", "a.pub", encrypted=False))
    device.refuses(release("a", "2"), "untrusted-signer")


def test_the_rest_of_what_verify_foretells():
    device = new_device("a", "a")
    make_key("other", "ml-kem-768")
    good = release("a", "2")
    device.refuses(release("a", "0.9"), "rollback")
    device.refuses(release("a", "2", "--vid", "example.org"), "wrong-vendor")
    device.refuses(release("a", "2", "--cid", "lamp"), "wrong-class")
    device.refuses(release("a", "2", encrypted=False), "not-encrypted")
    device.refuses(release("a", "2", "-E", "other.pub"), "wrong-recipient")
    device.refuses(dataclasses.replace(good, body=good.body[::-1]), "bad-digest")


def test_host_and_device_agree_on_the_largest_image():
    device = new_device("a", "a")
    Path("app.bin").write_bytes(b"\xff" * 0x10000)
    room = api.load_board(BOARD).max_package - release("a", "2").size + 0x10000
    Path("app.bin").write_bytes(b"\xff" * (room + 1))
    options = ["--board", BOARD, "-E", "device.pub"]
    assert "too large" in refusal(*sign_arguments(*options, key="a.pem"))
    device.refuses(release("a", "2"), "too-large")
    Path("app.bin").write_bytes(b"\xff" * room)
    device.tries(release("a", "2", "--board", BOARD))


@pytest.mark.parametrize(("order", "survives"), [("ed a p256 b", True), ("ed p256 a b", False)])
def test_a_thief_of_both_everyday_keys_of_a_hybrid_policy(order, survives):
    device = new_device(order, "ed a", "--hybrid")
    strike = release("ed a", HIGHEST, "--revoke", "p256.pub")
    recovery = release("p256 b", "2", "--revoke", "ed.pub", "--revoke", "a.pub")
    if survives:
        device.refuses(strike, "revocation-not-allowed")
        device.takes(release("ed a", HIGHEST))
        device.takes(recovery)
    else:
        device.takes(strike)
        device.refuses(recovery, "too-few-signatures")
        device.refuses(release("ed b", "2", "--revoke", "a.pub"), "rollback")
        device.takes(release("ed b", HIGHEST, "--revoke", "a.pub"))
    device.refuses(
        release("ed a", HIGHEST), "untrusted-signer" if survives else "too-few-signatures"
    )


@pytest.mark.parametrize(
    ("trusted", "signers", "options", "cure"),
    [
        ("a b", "a", "", None),
        ("ed a p256 b", "ed a", "--hybrid", None),
        ("a", "a", "--release", "end the list with a spare post-quantum key"),
        ("a ed", "a", "", "end the list with a spare post-quantum key"),
        ("b a", "a", "", "in the order a.pub, b.pub"),
        ("ed p256 a b", "ed a", "--hybrid", "in the order ed.pub, a.pub, p256.pub, b.pub"),
        ("a ed b p256", "ed a", "--hybrid", None),
        ("a b c", "a b", "--threshold 2", "2 spare keys, the last post-quantum"),
        (
            "ed a b",
            "ed a",
            "--hybrid",
            "2 spare keys, the first of them classical and the last post-quantum",
        ),
    ],
)
def test_provision_warns_of_a_list_that_a_theft_would_lose(trusted, signers, options, cure):
    said = new_device(trusted, signers, *options.split()).warnings
    if cure is None:
        assert not said
    else:
        [warning] = said
        assert "could not recover from a theft of" in warning
        assert warning.endswith(cure)


def test_provision_counts_no_key_that_the_factory_image_revokes():
    factory = release("b", "1", "--revoke", "a.pub", encrypted=False)
    assert "a spare post-quantum key" in SimulatedDevice(["a", "b"], factory).warnings[0]
    assert not SimulatedDevice(["a", "b", "c"], factory).warnings


def test_a_demo_needs_no_spare():
    make_key("demo", "ml-dsa-65", "--demo")
    [warning] = new_device("demo", "demo").warnings
    assert "for development only" in warning
