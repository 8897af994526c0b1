"""The keys and keystreams of docs/format-2.md."""

from hashlib import sha3_256

from Cryptodome.Hash import TurboSHAKE256
from Cryptodome.Util.strxor import strxor

CHUNK = 4096
BACKUP, STAGED = 0x5A, 0xA5


def turboshake(domain, message, size):
    return TurboSHAKE256.new(domain=domain, data=message).read(size)


def kem_key(shared_secret, ciphertext):
    """K."""
    return turboshake(0x20, shared_secret + sha3_256(ciphertext).digest(), 32)


def wrap(k, content_key):
    return strxor(content_key, turboshake(0x21, k, 32)) + turboshake(0x22, content_key, 8)


def unwrap(k, wrapped):
    """The content key, or None if the tag is wrong."""
    content_key = strxor(wrapped[:32], turboshake(0x21, k, 32))
    return content_key if wrap(k, content_key) == wrapped else None


def chunk_key(key, number, chunk):
    group, place = divmod(chunk, 4)
    four = turboshake(0x23, key + bytes([number]) + group.to_bytes(4, "little"), 128)
    return four[32 * place : 32 * (place + 1)]


def keystream(key, number, size):
    chunks = range(-(-size // CHUNK))
    return b"".join(turboshake(0x1F, chunk_key(key, number, i), CHUNK) for i in chunks)[:size]


def crypt(key, number, offset, text):
    """Encrypts or decrypts bytes that lie at `offset` in their package."""
    return strxor(text, keystream(key, number, offset + len(text))[offset:])


def install_key(k, nonce, old_image_digest, image_digest):
    """The key of the backup and of the staged image."""
    return turboshake(0x24, k + nonce + old_image_digest + image_digest, 32)


def receipts(k, manifest_digest):
    tokens = turboshake(0x25, turboshake(0x21, k, 64)[32:] + manifest_digest, 48)
    return {"installed": tokens[:16], "confirmed": tokens[16:32], "reverted": tokens[32:]}
