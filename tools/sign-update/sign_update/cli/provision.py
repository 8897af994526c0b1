"""sign-update provision"""

from collections.abc import Sequence

import click

from sign_update.areas.build_record import BuildRecord
from sign_update.cli.checks import check_start, unless_typed
from sign_update.cli.description import config_option
from sign_update.cli.keyring import Keyring, with_keyring
from sign_update.cli.options import (
    BOARD_HELP,
    choose_one,
    product_options,
    release_option,
    require_distinct,
    typed,
    warn,
    written_as,
)
from sign_update.cli.product import Product
from sign_update.cli.slot import Slot
from sign_update.cli.trust import policy_options
from sign_update.cli.values import Number
from sign_update.errors import PackageError, SignUpdateError
from sign_update.factory.boards import board_of_bootloader, load_board
from sign_update.factory.images import by_target
from sign_update.factory.provisioning import load_bootloader, provision
from sign_update.files import atomic_output, same_file, write_bytes
from sign_update.image.formats import INTEL_HEX
from sign_update.image.hex_records import format_intel_hex
from sign_update.image.memory import Memory
from sign_update.keys import PrivateKey, generate_key
from sign_update.package import read_package
from sign_update.package.targets import APPLICATION
from sign_update.trust.policy import MAX_ANCHORS, Policy
from sign_update.trust.recovery import lockout_risk
from sign_update.trust.verification import plain_body


@click.command("provision")
@config_option()
@click.option("--board", metavar="BOARD", help=f"{BOARD_HELP} By default, the bootloader's.")
@click.option("--bootloader", required=True, metavar="FILE", help="HEX, ELF, S-record or binary.")
@click.option(
    "--trust",
    required=True,
    multiple=True,
    metavar="SIGNER.pub",
    help="A trust anchor. Repeat for up to 8; a key can revoke only those before it.",
)
@policy_options
@click.option(
    "--revoke",
    multiple=True,
    metavar="OLD.pub|KID",
    help="An anchor that is revoked from the start.",
)
@click.option(
    "--prepared",
    type=Number(0, MAX_ANCHORS),
    default=0,
    metavar="N",
    help="Also store the first N ML-DSA anchors expanded: faster boots, for more flash.",
)
@product_options
@click.option(
    "--image",
    required=True,
    multiple=True,
    metavar="PACKAGE",
    help="The signed factory image. Repeat it for a device's other images.",
)
@click.option("--device-key", metavar="DEVICE.pem", help="Give the device this key.")
@click.option("--new-key", metavar="DEVICE.pub", help="Make its key, and save the public half.")
@click.option("--enrol", metavar="REGISTRY", help="Make its key, and enrol the public half.")
@click.option("--serial", metavar="TEXT", help="With --enrol: the device's serial number.")
@click.option("--group", metavar="NAME", help="With --enrol: its group.")
@click.option("--re-enrol", is_flag=True, help="With --enrol: replace the serial number's key.")
@click.option("--key-on-device", is_flag=True, help="Let each device make its key at first boot.")
@click.option("--no-device-key", is_flag=True, help="Make a device that takes only plain updates.")
@click.option("--lock-debug", is_flag=True, help="Close the debug port, until the chip is erased.")
@release_option
@click.option(
    "-o",
    "--output",
    required=True,
    metavar="FLASH.hex",
    callback=written_as(INTEL_HEX),
    help="The image to write.",
)
@with_keyring
def command(
    *,
    board: str | None,
    bootloader: str,
    trust: Sequence[str],
    threshold: int,
    hybrid: bool,
    revoke: Sequence[str],
    prepared: int,
    vid: str,
    cid: str,
    image: Sequence[str],
    device_key: str | None,
    new_key: str | None,
    enrol: str | None,
    serial: str | None,
    group: str | None,
    re_enrol: bool,
    key_on_device: bool,
    no_device_key: bool,
    lock_debug: bool,
    release: bool,
    output: str,
    keyring: Keyring,
) -> None:
    """Make the flash image of a new device, for a wholly erased chip.

    Give one of --device-key, --new-key, --enrol, --key-on-device and --no-device-key. With the
    first three the image holds the device's key, so it has mode 0600: flash it, then delete it. If
    the key was made here, the image is its only copy, and replaces no file. With the last two, one
    image serves any number of devices.

    \b
    Example:
      sign-update provision --board nrf52840dk --bootloader bootloader.hex \\
          --trust signer.pub --trust spare.pub --device-key device.pem \\
          --vid example.com --cid sensor --image factory.bin -o flash.hex
    """
    sources = {"device_key": device_key, "new_key": new_key, "enrol": enrol}
    flags = {"key_on_device": key_on_device, "no_device_key": no_device_key}
    source = choose_one({**sources, **flags}, required=True)
    if source == "enrol" and serial is None:
        raise click.UsageError("--enrol needs --serial.")
    if source != "enrol" and any(map(typed, ["serial", "group", "re_enrol"])):
        raise click.UsageError("--serial, --group and --re-enrol go with --enrol.")
    require_distinct(output, new_key or enrol)

    target = board_of_bootloader(bootloader) if board is None else load_board(board)
    product = Product(keyring, Slot(None, target, overwrite_only=False))
    code = load_bootloader(bootloader, target)
    product.policy = policy = Policy([keyring.public(name) for name in trust], threshold, hybrid)
    revoked = product.revoked | _places_to_revoke(product, policy, revoke)
    made_here = source in ("new_key", "enrol")
    key = _make_key(code) if made_here else None
    if source == "device_key":
        key = keyring.device_key(str(device_key))
    keyring.check_demo_keys(release)
    given = {path: read_package(path) for path in image}
    last = {package.manifest.target: path for path, package in given.items()}
    images = by_target([given[path] for path in last.values()])
    factory = images[APPLICATION]
    memory = provision(
        target,
        code,
        policy,
        list(images.values()),
        vid=vid,
        cid=cid,
        device_key=key,
        prepared=prepared,
        lock_debug=lock_debug,
        revoke=[policy.anchors[place] for place in revoked],
        key_on_device=source == "key_on_device",
    )
    if product.settings.path:
        _check_against_description(product, BuildRecord.find(code), str(source), key)
    cannot_start = check_start(
        product, factory.manifest.header_size, plain_body(factory, key) or b""
    )

    # The public key is durable before the image has its name, so no device is ever unreachable.
    with atomic_output(output, private=key is not None, exclusive=made_here) as file:
        file.writelines(format_intel_hex(memory.segments))
        file.flush()
        if key and source == "new_key":
            write_bytes(str(new_key), key.public.pem(), exclusive=True)
        if key and source == "enrol":
            from sign_update.fleet import registry

            registry.enrol(str(enrol), key.public, str(serial), group, replace=re_enrol)
    for path, package in given.items():
        if (kept := last[package.manifest.target]) != path:
            warn(f"left out {path}, since {kept} is for the same image: see `sign --target`")
    if cannot_start:
        warn(cannot_start)
    for_development = any(anchor.demo for anchor in policy.anchors)
    if not for_development and (risk := lockout_risk(policy, factory.envelope, revoked)):
        warn(risk)


def _places_to_revoke(product: Product, policy: Policy, names: Sequence[str]) -> frozenset[int]:
    """A name that is no anchor's may be a slip, which would leave the stolen key trusted."""
    kids = {name: product.kid(name) for name in names}
    for name, kid in kids.items():
        if not policy.places([kid]):
            problem = f"the revoked key {name} is not among the trusted keys: is it the right one?"
            if typed("revoke"):
                raise SignUpdateError(problem)
            warn(problem)  # A description may go on revoking it for older devices.
    return policy.places(kids.values())


def _check_against_description(
    product: Product, build: BuildRecord, source: str, key: PrivateKey | None
) -> None:
    """Check that the new device can take the releases that its description makes."""
    settings, written = product.settings, product.settings.written
    with unless_typed(product, "bootloader"):
        if written.get("overwrite_only", build.overwrite) != build.overwrite:
            mode = "overwrites" if build.overwrite else "swaps"
            raise PackageError(
                "bad-geometry", f"'overwrite-only' is wrong, for the bootloader {mode}"
            )
    if source == "key_on_device" or (source == "enrol" and "fleet" in written):
        return  # The releases to come are for the devices that are enrolled by then.
    if source == "new_key" and same_file(settings.get("new_key"), written.get("encrypt", "")):
        return
    with unless_typed(product, source):
        if product.lacks(key.public) if key else product.releases_keys():
            raise PackageError(
                "wrong-recipient", "releases are encrypted for other keys than this device's"
            )


def _make_key(bootloader: Memory) -> PrivateKey:
    kem = BuildRecord.find(bootloader).kem
    if kem is None:
        raise SignUpdateError("the bootloader was built without a key: use --no-device-key")
    return generate_key(kem.name)
