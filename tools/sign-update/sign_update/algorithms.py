"""The signature schemes and KEMs of package format 1."""

from typing import NamedTuple

from sign_update.errors import SignUpdateError, suggestion


class Algorithm(NamedTuple):
    name: str
    cose: int
    oid: str
    public_size: int
    secret_size: int
    output_size: int
    """The size of a signature, or of a KEM ciphertext."""
    is_kem: bool = False
    post_quantum: bool = True

    def __str__(self) -> str:
        return self.name


ML_DSA_44 = Algorithm("ml-dsa-44", -48, "2.16.840.1.101.3.4.3.17", 1312, 32, 2420)
ML_DSA_65 = Algorithm("ml-dsa-65", -49, "2.16.840.1.101.3.4.3.18", 1952, 32, 3309)
ML_DSA_87 = Algorithm("ml-dsa-87", -50, "2.16.840.1.101.3.4.3.19", 2592, 32, 4627)
# Falcon has no seed form: its secret is the private key followed by the public key.
FALCON_512 = Algorithm("falcon-512", -70201, "1.3.9999.3.16", 897, 1281 + 897, 666)
FALCON_1024 = Algorithm("falcon-1024", -70202, "1.3.9999.3.19", 1793, 2305 + 1793, 1280)
ED25519 = Algorithm("ed25519", -19, "1.3.101.112", 32, 32, 64, post_quantum=False)
ECDSA_P256 = Algorithm("ecdsa-p256", -9, "1.2.840.10045.2.1", 65, 32, 64, post_quantum=False)
ML_KEM_768 = Algorithm("ml-kem-768", -70002, "2.16.840.1.101.3.4.4.2", 1184, 64, 1088, True)
ML_KEM_1024 = Algorithm("ml-kem-1024", -70003, "2.16.840.1.101.3.4.4.3", 1568, 64, 1568, True)
X_WING = Algorithm("x-wing", -70004, "1.3.6.1.4.1.62253.25722", 1216, 32, 1120, True)

ML_DSA = (ML_DSA_44, ML_DSA_65, ML_DSA_87)
FALCON = (FALCON_512, FALCON_1024)
ML_KEM = (ML_KEM_768, ML_KEM_1024)
SIGNATURES = (*ML_DSA, *FALCON, ED25519, ECDSA_P256)
KEMS = (*ML_KEM, X_WING)
ALGORITHMS = SIGNATURES + KEMS

_BY_NAME = {algorithm.name: algorithm for algorithm in ALGORITHMS}
_BY_COSE = {algorithm.cose: algorithm for algorithm in ALGORITHMS}


def by_name(name: str) -> Algorithm:
    if name not in _BY_NAME:
        raise SignUpdateError(f"unknown algorithm '{name}'{suggestion(name, _BY_NAME)}")
    return _BY_NAME[name]


def by_cose(number: int) -> Algorithm:
    if number not in _BY_COSE:
        raise SignUpdateError(f"unknown algorithm {number}: a newer sign-update may know it")
    return _BY_COSE[number]


def cose_name(number: int) -> str:
    """A name to show for any algorithm number."""
    return _BY_COSE[number].name if number in _BY_COSE else f"algorithm {number}"
