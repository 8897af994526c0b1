"""What the present tool makes by default, on a released bootloader in the released emulator."""

import pytest

from support.long import long
from support.versions import DEFAULT, HYBRID, KEYLESS_OVERWRITE


@pytest.mark.parametrize("design", [DEFAULT, long(HYBRID), KEYLESS_OVERWRITE], ids=str)
def test_a_device_is_provisioned_and_updated(old, new, design):
    design.make_keys(new)
    design.provision(new, design.firmware(old))
    assert design.boot(old) == ("none", "1.0.0", None)
    assert design.boot(old, "--upload", design.sign(new, "2.0.0")) == ("installed", "2.0.0", None)


def test_a_device_in_the_field_takes_a_revocation_and_a_fleet_release(old, new):
    DEFAULT.make_keys(old)
    DEFAULT.provision(old, DEFAULT.firmware(old), key=["--enrol", "fleet.db", "--serial", "A"])
    for name in ("B", "C"):
        new.make_key(name, DEFAULT.kem)
    new.tool("fleet", "import", "fleet.db", "B.pub", "C.pub")

    def upload(version, *options, key):
        release = DEFAULT.sign(new, version, *options, key=key, to=["--fleet", "fleet.db"])
        new.tool("extract", release, "--registry", "fleet.db", "--serial", "A", "-o", "A.bin")
        return DEFAULT.boot(old, "--confirm", "--upload", "A.bin")

    assert upload("2.0.0", "--revoke", "signer.pub", key="spare") == ("installed", "2.0.0", None)
    assert upload("3.0.0", key="signer") == ("refused", "2.0.0", "untrusted-signer")


def test_a_present_application_reads_the_released_state_and_confirms(old, new):
    code = (DEFAULT.firmware(new) / "example.bin").read_bytes()
    DEFAULT.make_keys(old)
    DEFAULT.provision(old, DEFAULT.firmware(old))
    report = DEFAULT.simulate(old, "--upload", DEFAULT.sign(new, "2.0.0", code=code), "--run")
    assert any("last update: installed 2.0.0+0" in line for line in report["log"]), report
    assert DEFAULT.boot(old) == ("none", "2.0.0", None)


@pytest.mark.parametrize(
    "options",
    [(), ("-s", 7), ("--pad", "--confirm"), ("--revoke", "signer.pub"), ("-k", "signer.pem")],
    ids=lambda options: " ".join(map(str, options)),
)
def test_a_command_line_gives_the_package_that_it_gave(old, new, options, tmp_path):
    """Signatures and encryption are random, so this compares all else, as the release reads it."""
    DEFAULT.make_keys(old)

    def made(by):
        package = DEFAULT.sign(by, "2.0.0", *options, key="spare")
        old.tool("verify", "-k", "spare.pub", "--device-key", "device.pem", package)
        fields, data = old.json("dumpinfo", package), (tmp_path / package).read_bytes()
        del fields["stored_digest"]
        return fields, data[: fields["header_size"]], data[fields["size"] :]

    assert made(new) == made(old)
