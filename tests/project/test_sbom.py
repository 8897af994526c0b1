"""`make sbom`: the file is valid CycloneDX, and follows what each build links."""

import hashlib
import json
import re
import subprocess

import pytest
from cyclonedx.schema import SchemaVersion
from cyclonedx.validation.json import JsonStrictValidator

from etslab.build import build
from etslab.sbom import bill_of_materials

# A second opinion: the names that each library gives its functions.
PREFIXES = {
    "pqclean": "PQCLEAN_",
    "mbedtls": "(?:mbedtls|p256)_",
    "monocypher": "(?:crypto|fe)_",
    "newlib": "(?:memmove|strlen)",
    "libgcc": "__aeabi_",
}
BUILDS = {
    "default": ({"board": "nrf52840dk"}, {"pqclean"}),
    "falcon": ({"board": "nrf52840dk", "signature": "falcon-1024"}, {"pqclean"}),
    "hybrid": (
        {"board": "nrf52840dk", "signature": "ml-dsa-65,ecdsa-p256,ed25519"},
        {"pqclean", "mbedtls", "monocypher"},
    ),
}


def schema_error(bill):
    return JsonStrictValidator(SchemaVersion.V1_6).validate_str(json.dumps(bill))


@pytest.mark.parametrize(("options", "libraries"), BUILDS.values(), ids=BUILDS)
def test_it_lists_what_is_linked(options, libraries):
    folder = build(".", "cortex-m4", **options)
    bill = bill_of_materials(folder / "bootloader.elf")
    assert schema_error(bill) is None

    listed = {each["name"] for each in bill["components"]}
    assert listed - {"newlib", "libgcc"} == libraries
    symbols = subprocess.check_output(["arm-none-eabi-nm", folder / "bootloader.elf"], text=True)
    assert listed == {name for name, start in PREFIXES.items() if re.search(f" {start}", symbols)}

    bootloader = bill["metadata"]["component"]
    digest = hashlib.sha256((folder / "bootloader.hex").read_bytes()).hexdigest()
    assert bootloader["hashes"][0]["content"] == digest
    assert {"name": "etsboot:BOARD", "value": "nrf52840dk"} in bootloader["properties"]
    assert str(folder.parents[2]) not in json.dumps(bill)


def test_control_the_schema_refuses_a_wrong_file():
    bill = bill_of_materials(build(".", "cortex-m4", board="nrf52840dk") / "bootloader.elf")
    bill["components"][0]["type"] = "libary"
    assert schema_error(bill)
