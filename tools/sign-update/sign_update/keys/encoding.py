"""SubjectPublicKeyInfo and PKCS#8. Damage raises ValueError, and other keys UnsupportedKey."""

from hashlib import shake_256

from sign_update.algorithms import (
    ALGORITHMS,
    ECDSA_P256,
    ML_DSA,
    ML_KEM,
    X_WING,
    Algorithm,
)
from sign_update.keys import der, kem, signatures
from sign_update.keys.der import Tag

P256_CURVE = "1.2.840.10045.3.1.7"

_BY_OID = {algorithm.oid: algorithm for algorithm in ALGORITHMS}
_OTHERS = {
    "2.16.840.1.101.3.4.4.1": "ML-KEM-512",
    "1.2.840.113549.1.1.1": "RSA",
    "1.2.840.113549.1.1.10": "RSA-PSS",
    "1.3.101.110": "X25519",
    "1.3.101.111": "X448",
    "1.3.101.113": "Ed448",
    "1.3.9999.3.11": "Falcon-512 without padding",
    "1.3.9999.3.14": "Falcon-1024 without padding",
}


class UnsupportedKey(Exception):
    """A well-formed key that cannot be used. The message follows the file's name."""


def encode_public(algorithm: Algorithm, raw: bytes) -> bytes:
    return der.sequence(_identifier(algorithm), der.encode(Tag.BITS, b"\0", raw))


def encode_private(algorithm: Algorithm, secret: bytes) -> bytes:
    if algorithm in ML_DSA + ML_KEM:
        inner = der.encode(Tag.IMPLICIT_0, secret)  # The seed form of RFC 9881 and RFC 9935.
    elif algorithm == ECDSA_P256:
        inner = der.sequence(der.integer(1), der.octets(secret))
    elif algorithm == X_WING:
        inner = secret
    else:
        inner = der.octets(secret)
    return der.sequence(der.integer(0), _identifier(algorithm), der.octets(inner))


def decode_public(data: bytes) -> tuple[Algorithm, bytes]:
    match der.members(data):
        case [(Tag.SEQUENCE, identifier), (Tag.BITS, bits)] if bits[:1] == b"\0":
            algorithm = _algorithm(identifier)
            raw = signatures.p256_point(bits[1:]) if algorithm == ECDSA_P256 else bits[1:]
            if len(raw) == algorithm.public_size:
                return algorithm, raw
    raise ValueError("not a public key")


def decode_private(data: bytes) -> tuple[Algorithm, bytes]:
    """The algorithm and the secret, from PKCS#8 or from the older form of an EC key (SEC 1)."""
    match der.members(data):
        case [(Tag.INTEGER, _), (Tag.SEQUENCE, identifier), (Tag.OCTETS, inner), *_]:
            algorithm = _algorithm(identifier)
            return algorithm, _secret(algorithm, inner)
        case [(Tag.INTEGER, b"\1"), (Tag.OCTETS, scalar), (0xA0, curve), *_]:
            _require_p256(der.split(curve))
            return ECDSA_P256, scalar.rjust(32, b"\0")
        case [(Tag.INTEGER, _), (Tag.INTEGER, _), *_]:
            raise _unsupported("RSA")
    raise ValueError("not a private key")


def _identifier(algorithm: Algorithm) -> bytes:
    curve = der.oid(P256_CURVE) if algorithm == ECDSA_P256 else b""
    return der.sequence(der.oid(algorithm.oid), curve)


def _algorithm(identifier: bytes) -> Algorithm:
    oid, parameters = der.identifier(identifier)
    if oid not in _BY_OID:
        raise _unsupported(_OTHERS.get(oid, f"OID {oid}"))
    if oid == ECDSA_P256.oid:
        _require_p256(parameters)
    return _BY_OID[oid]


def _require_p256(parameters: list[tuple[int, bytes]]) -> None:
    if parameters != der.split(der.oid(P256_CURVE)):
        raise _unsupported("an elliptic curve other than P-256")


def _unsupported(name: str) -> UnsupportedKey:
    names = ", ".join(algorithm.name for algorithm in ALGORITHMS)
    return UnsupportedKey(f"uses {name}, which is not supported; the key types are {names}")


def _secret(algorithm: Algorithm, inner: bytes) -> bytes:
    if algorithm == X_WING:
        return inner
    lattice = algorithm in ML_DSA + ML_KEM
    match der.split(inner):
        case [(Tag.IMPLICIT_0, seed)] if lattice:
            return seed
        case [(Tag.SEQUENCE, both)] if lattice:
            return _checked_seed(algorithm, both)
        case [(Tag.OCTETS, _)] if lattice:
            raise UnsupportedKey(
                f"holds an expanded {algorithm} key without its seed, which is not supported: "
                "use the seed or seed-and-expanded form"
            )
        case [(Tag.SEQUENCE, fields)] if algorithm == ECDSA_P256:
            _, (_, scalar), *_ = der.split(fields)
            return scalar.rjust(32, b"\0")
        case [(Tag.OCTETS, secret)]:
            return secret
    raise ValueError("not a private key")


def _checked_seed(algorithm: Algorithm, both: bytes) -> bytes:
    """The seed, if the expanded key beside it belongs to the same public key."""
    (_, seed), (_, expanded) = der.split(both)
    if algorithm in ML_KEM:
        # FIPS 203: dk = dk_PKE ‖ ek ‖ H(ek) ‖ z
        agrees = expanded[:-64].endswith(kem.public_of(algorithm, seed))
    else:
        # FIPS 204: sk = rho ‖ K ‖ H(pk) ‖ ...
        agrees = expanded[64:128] == shake_256(signatures.public_of(algorithm, seed)).digest(64)
    if not agrees:
        raise UnsupportedKey("is damaged: its seed and its expanded key do not match")
    return seed
