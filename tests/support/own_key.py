"""Devices that make their own key."""

from sign_update import api
from sign_update.areas.identity import Identity
from support.emulated import NAMES


def image_of(product, **keywords):
    """The one flash image of a BuiltProduct's whole production run."""
    return api.provision(
        product.board,
        api.load_bootloader(product.folder / "bootloader.hex", product.board),
        api.Policy([signer.public for signer in product.signers]),
        product.package("1.0.0", encrypted=False),
        device_key=None,
        key_on_device=True,
        **NAMES | keywords,
    )


def key_in(identity_area):
    """The public key that the tool finds, even if its seals are not all written."""
    made = Identity.decode(identity_area).made_key
    return made and made.public
