"""`verify --config` accepts a release exactly when a device of that description installs it.

Each seed gives a description. `provision --config` makes its device, and the real bootloader, on
the emulated nRF52840, is offered releases that are signed with no regard for the description.
"""

import collections
import functools
import json
import random
from pathlib import Path

import pytest
from click.testing import CliRunner

from etslab.build import build
from sign_update import api
from sign_update.cli import main, releases
from sign_update.image.memory import load_memory
from sign_update.trust.policy import History
from support.emulated import EmulatedDevice
from support.long import long
from support.tool import make_key, sign, sign_arguments, sign_update

BOARD = api.load_board("nrf52840dk")
POST_QUANTUM, CLASSICAL = ["a", "b", "c", "d"], ["ed", "p256"]
KEYS = {"ed": "ed25519", "p256": "ecdsa-p256", "device": "ml-kem-768", "other": "ml-kem-768"}
BUILDS = {
    "swap": {"signature": "ml-dsa-65,ecdsa-p256,ed25519"},
    "keyless": {"kem": "none", "mode": "overwrite"},
}
CONFIG = ["--config", "product.toml"]
FEW, DESCRIPTIONS, RELEASES = 4, 12, 6
ERRORS = """
    too-large untrusted-signer bad-signature too-few-signatures revocation-not-allowed rollback
    wrong-vendor wrong-class wrong-recipient not-encrypted bad-digest
"""


def words(flag, names, suffix):
    return [word for name in names for word in (flag, name + suffix)]


class Case:
    """A random description, and the device that is provisioned from it."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.kind = "keyless" if seed % 4 == 3 else "swap"
        self.classical = CLASSICAL if self.kind == "swap" else []
        self.settings = {"vid": "example.com", "cid": "sensor", "board": BOARD.name}
        self.typed = []
        self.choose_policy()
        self.choose_key()
        self.counter = self.chance(0.3)
        Path("app.bin").write_bytes(b"\0" + self.random.randbytes(200))
        named = self.chance(0.7)
        order = self.order(5 if named else 0)  # A floor that it does not state cannot be known.
        sign(*words("-k", self.quorum, ".pem"), *order, key=None, output="factory.bin")
        self.set_or_type("image", "factory.bin", named)

        folder = build(".", "cortex-m4", board=BOARD.name, **BUILDS[self.kind])
        named = self.chance(0.5)
        self.set_or_type("bootloader", str(folder / "bootloader.hex"), named)
        if self.kind == "keyless" and not named:
            self.settings["overwrite-only"] = True
        lines = [f"{name} = {json.dumps(value)}" for name, value in self.settings.items()]
        Path("product.toml").write_text("\n".join(lines))
        Path("flash.hex").unlink(missing_ok=True)
        sign_update("provision", *CONFIG, *self.typed, "-o", "flash.hex")
        self.flash = load_memory("flash.hex")

    def chance(self, probability):
        return self.random.random() < probability

    def some(self, names, low, high):
        return self.random.sample(names, self.random.randint(low, min(high, len(names))))

    def set_or_type(self, name, value, in_file):
        if in_file:
            self.settings[name] = value
        else:
            self.typed += [f"--{name}", value]

    def choose_policy(self):
        classical = self.some(self.classical, 0, 1)
        self.quorum = self.some(POST_QUANTUM, 1, 2) + classical
        rest = [name for name in POST_QUANTUM + self.classical if name not in self.quorum]
        others = self.some(rest, 1, 3)
        self.trusted = self.random.sample(self.quorum + others, len(self.quorum + others))
        self.settings |= {
            "trust": [f"{name}.pub" for name in self.trusted],
            "threshold": self.random.randint(1, len(self.quorum)),
            "hybrid": bool(classical) and self.chance(0.6),
            "revoke": [f"{name}.pub" for name in self.some(others, 0, 2)],
        }

    def choose_key(self):
        self.recipient = "device.pub"
        if self.kind == "keyless":
            self.settings["no-device-key"], self.recipient = True, None
        elif (way := self.random.choice(["device-key", "encrypt", "enrol"])) == "enrol":
            Path("fleet.db").unlink(missing_ok=True)
            self.settings["enrol"] = self.recipient = "fleet.db"
            self.typed += ["--serial", "1"]
        else:
            self.set_or_type("device-key", "device.pem", way == "device-key")
            if way == "encrypt":
                self.settings["encrypt"] = "device.pub"

    def order(self, number):
        return ["-v", "0", "-s", number] if self.counter else ["-v", f"0.{number}"]

    def release(self, format):
        """Write update.bin: one that suits the device, but for what chance changes."""
        signers = self.quorum
        if self.chance(0.4):
            signers = self.some(POST_QUANTUM, 1, 2) + self.some(self.classical, 0, 1)
        options = words("-k", signers, ".pem")
        if self.chance(0.05) and signers[1:]:
            options[:2] = ["--external", f"{signers[0]}.pub"]
        if self.chance(0.3):
            victims = [name for name in POST_QUANTUM + CLASSICAL if name != signers[0]]
            options += words("--revoke", self.some(victims, 1, 2), ".pub")
        options += ["--format", format]
        options += self.order(self.random.choice([4, 5, 6, 6, 7, 7, 8]))
        options += ["--vid", "example.org"] * self.chance(0.12)
        options += ["--cid", "lamp"] * self.chance(0.06)
        options += self.random.choice([[], ["-H", "0x400"]])
        recipient = self.recipient
        if self.chance(0.15):
            recipient = self.random.choice([None, "other.pub"])
        if recipient == "fleet.db":
            make = functools.partial(self.sign_for_fleet, options)
        else:
            make = functools.partial(sign, *options, *["-E", recipient] * bool(recipient), key=None)

        Path("app.bin").write_bytes(bytes(1000))
        package = make()
        if self.chance(0.07):  # At the limit of size, or just past it.
            size, excess = 1000, self.random.choice([0, 1, 1])
            for _ in range(2):  # A larger size takes more bytes of the manifest.
                size += BOARD.max_package + excess - package.size
                Path("app.bin").write_bytes(bytes(size))
                package = make()
        data = bytearray(package.data)
        data[len(package.header)] ^= self.chance(0.06)
        data += b"\xff" * self.random.choice([0, 0, 3])
        Path("update.bin").write_bytes(data)
        return bytes(data)

    def sign_for_fleet(self, options):
        folder = f"release-{self.random.getrandbits(64)}"
        fleet = ["--fleet", "fleet.db", "--jobs", 1]
        sign_update(*sign_arguments(*options, *fleet, key=None, output=folder))
        return releases.load(folder).package


def foretold():
    """The name of the error that `verify --config` gives, or None."""
    result = CliRunner().invoke(main, ["verify", *CONFIG, "--json", "update.bin"])
    answer = json.loads(result.stdout)
    assert (result.exit_code, "unchecked" in answer) == (0 if answer["valid"] else 1, False)
    return answer["error"]


def outcomes(seed):
    """For each release: what `verify --config` says, and what the bootloader does."""
    case = Case(seed)
    device = EmulatedDevice(BOARD, case.flash, counting=False)
    new = device.machine.snapshot()
    for number in range(RELEASES):
        device.machine.restore(new)
        report = device.boot(upload=case.release(1 + number % 2))
        assert (report.outcome, report.action == "installed") == ("booted", report.error is None)
        yield foretold(), report.error


@pytest.fixture(autouse=True)
def _keys(_folder):
    for name, algorithm in (dict.fromkeys(POST_QUANTUM, "ml-dsa-65") | KEYS).items():
        make_key(name, algorithm)


@pytest.mark.parametrize("descriptions", [FEW, long(DESCRIPTIONS)])
def test_it_foretells_the_device_down_to_the_error(descriptions):
    seen = collections.Counter()
    for seed in range(descriptions):
        for said, done in outcomes(seed):
            assert said == done, f"seed {seed}:\n{Path('product.toml').read_text()}"
            seen[done] += 1
    if descriptions == DESCRIPTIONS:
        assert set(seen) == {None, *ERRORS.split()}
    assert seen.total() / 4 < seen[None] < seen.total()


def test_it_would_notice_a_setting_that_verify_ignores(monkeypatch):
    monkeypatch.setattr("sign_update.cli.product.Product.history", lambda *_: History())
    pairs = (pair for seed in range(FEW) for pair in outcomes(seed))
    assert any(said is None and done is not None for said, done in pairs)
