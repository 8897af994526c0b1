"""ECDSA P-256 and Ed25519, with OpenSSL's signatures."""

import pytest
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, utils
from cryptography.hazmat.primitives.hashes import SHA256
from cryptography.hazmat.primitives.serialization import Encoding, PublicFormat

P256_ORDER = ec.SECP256R1.group_order
ED25519_ORDER = 2**252 + 27742317777372353535851937790883648493
P = 2**255 - 19
SIGN_BIT = 2**255


def sign_p256(rng, message):
    secret = ec.derive_private_key(rng.randrange(1, P256_ORDER), ec.SECP256R1())
    der = secret.sign(message, ec.ECDSA(SHA256(), deterministic_signing=True))
    key = secret.public_key().public_bytes(Encoding.X962, PublicFormat.UncompressedPoint)
    return key, b"".join(half.to_bytes(32) for half in utils.decode_dss_signature(der))


def sign_ed25519(rng, message):
    secret = ed25519.Ed25519PrivateKey.from_private_bytes(rng.randbytes(32))
    return secret.public_key().public_bytes_raw(), secret.sign(message)


@pytest.mark.parametrize(("name", "sign"), [("ecdsa-p256", sign_p256), ("ed25519", sign_ed25519)])
def test_takes_a_signature_until_any_part_changes(device, rng, name, sign):
    for size in (1, 63, 64, 200):
        message = rng.randbytes(size)
        key, signature = sign(rng, message)
        assert device.accepts(name, key, message, signature)
        for part in range(3):
            case = [bytearray(key), bytearray(message), bytearray(signature)]
            case[part][rng.randrange(len(case[part]))] ^= 1 << rng.randrange(8)
            assert not device.accepts(name, *case)


def test_p256_ranges_and_point_forms(device, rng):
    key, signature = sign_p256(rng, b"m")
    r, s = int.from_bytes(signature[:32]), int.from_bytes(signature[32:])

    def accepts(r, s, key=key):
        return device.accepts("ecdsa-p256", key, b"m", r.to_bytes(32) + s.to_bytes(32))

    assert accepts(r, P256_ORDER - s)  # FIPS 186-5 allows both, and tokens make both
    for pair in [(0, 0), (0, s), (r, 0), (P256_ORDER, s), (r, P256_ORDER)]:
        assert not accepts(*pair)
    for wrong in (b"\x06" + key[1:], b"\x07" + key[1:], b"\x04" + bytes(64), key[1:]):
        assert not accepts(r, s, wrong)


def test_ed25519_refuses_an_unreduced_scalar(device, rng):
    key, signature = sign_ed25519(rng, b"m")
    s = int.from_bytes(signature[32:], "little") + ED25519_ORDER
    assert not device.accepts("ed25519", key, b"m", signature[:32] + s.to_bytes(32, "little"))


def test_ed25519_refuses_a_second_encoding_of_a_point(device):
    """With points of small order and S = 0, the equation holds: only the encoding can fail."""

    def accepts(key, r):
        signature = r.to_bytes(32, "little") + bytes(32)
        return device.accepts("ed25519", key.to_bytes(32, "little"), b"m", signature)

    for canonical in (1, P - 1, 0, SIGN_BIT):
        assert accepts(canonical, canonical)
    for other in (P, P + 1, SIGN_BIT + 1, SIGN_BIT + P - 1, SIGN_BIT + P, SIGN_BIT + P + 1):
        assert not accepts(other, 1)
        assert not accepts(1, other)
