"""The public key that a device has made, from a dump of its flash."""

from sign_update.areas import build_record
from sign_update.areas.identity import MAGIC, Identity
from sign_update.errors import SignUpdateError
from sign_update.files import StrPath
from sign_update.image.memory import Memory, load_image
from sign_update.keys import PublicKey

_LONGEST_IDENTITY = 1 << 20


def load_made_key(path: StrPath) -> PublicKey:
    """Read a dump that holds the identity area, and either starts with it or has the bootloader."""
    memory, kind = load_image(path)
    try:
        return made_key_of(Identity.decode(_identity_area(memory, has_addresses=kind != "binary")))
    except SignUpdateError as error:
        raise SignUpdateError(f"{path}: {error}") from None


def made_key_of(identity: Identity) -> PublicKey:
    if identity.kem is None:
        raise SignUpdateError("the device takes plain updates, and has no key")
    if identity.cells is None:
        raise SignUpdateError(
            "the device was given its key, and its flash has only the kid: "
            "use the public key that was saved or enrolled at provisioning"
        )
    if identity.made_key is None:
        raise SignUpdateError(
            "the device has not made its key yet, or the dump lacks the end of the identity area: "
            "read all of that area after the device's first boot"
        )
    if not identity.made_key.settled:
        raise SignUpdateError("the device lost power while it stored its key: boot it again")
    return identity.made_key.public


def _identity_area(memory: Memory, *, has_addresses: bool) -> bytes:
    """Never a search, since an application can write a false identity into a slot."""
    if memory.segments and memory.read(memory.start, len(MAGIC)) == MAGIC:
        return memory.read(memory.start, _LONGEST_IDENTITY)
    if not has_addresses or not any(build_record.MAGIC in part.data for part in memory.segments):
        raise SignUpdateError(
            "cannot tell where the identity area is: give a dump that starts with it, "
            "or an Intel HEX, S-record or ELF file that holds the bootloader too"
        )
    build = build_record.BuildRecord.find(memory)
    area = build.areas["identity"]
    return memory.read(area.address, area.size, build.erased_value)
