"""Update packages: bytes in, fields out, and back. docs/package-format.md gives the bytes."""

from sign_update.package.container import Package, parse_package
from sign_update.package.envelope import Signature
from sign_update.package.files import read_package
from sign_update.package.manifest import Encryption, Manifest
from sign_update.package.payload import Patch, Payload
from sign_update.package.version import Version

__all__ = [
    "Encryption",
    "Manifest",
    "Package",
    "Patch",
    "Payload",
    "Signature",
    "Version",
    "parse_package",
    "read_package",
]
