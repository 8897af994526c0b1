"""Signing keys and device keys, and their files."""

from sign_update.keys.files import (
    Passphrase,
    load_private_key,
    load_public_key,
    parse_public_key,
    save_private_key,
)
from sign_update.keys.model import PrivateKey, PublicKey, Signer, generate_key

__all__ = [
    "Passphrase",
    "PrivateKey",
    "PublicKey",
    "Signer",
    "generate_key",
    "load_private_key",
    "load_public_key",
    "parse_public_key",
    "save_private_key",
]
