"""The KEMs of tools/lab/kems, written again from their papers on other libraries.

K-PKE is kyber-py's; X25519 and three of the MACs are `cryptography`'s; KMAC is OpenSSL's. Each
model takes and returns the same bytes as etslab.kems.library.Kem.
"""

import subprocess
from functools import partial
from hashlib import sha3_256, sha3_512, shake_256

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric import mldsa
from cryptography.hazmat.primitives.asymmetric.x25519 import X25519PrivateKey, X25519PublicKey
from cryptography.hazmat.primitives.ciphers.aead import AESGCM
from cryptography.hazmat.primitives.ciphers.algorithms import AES256
from cryptography.hazmat.primitives.cmac import CMAC
from cryptography.hazmat.primitives.poly1305 import Poly1305
from kyber_py.ml_kem import ML_KEM_512, ML_KEM_768, ML_KEM_1024
from pqcrypto.sign import falcon_padded_512, falcon_padded_1024


def h(data):
    return sha3_256(data).digest()


def g(data):
    digest = sha3_512(data).digest()
    return digest[:32], digest[32:]


def kdf(data):
    return shake_256(data).digest(32)


def _cmac(key, message, _size):
    mac = CMAC(AES256(key))
    mac.update(message)
    return mac.finalize()


def _kmac256(key, message, size):
    options = ["-macopt", f"hexkey:{key.hex()}", "-macopt", f"size:{size}"]
    command = ["openssl", "mac", *options, "-binary", "KMAC256"]
    return subprocess.run(command, input=message, stdout=subprocess.PIPE, check=True).stdout


MACS = {
    "poly1305": lambda key, message, _size: Poly1305.generate_tag(key, message),
    "gmac": lambda key, message, _size: AESGCM(key).encrypt(bytes(12), b"", message),
    "cmac": _cmac,
    "kmac256": _kmac256,
}


def _verify_ml_dsa(key_type, public, message, signature):
    try:
        key_type.from_public_bytes(public).verify(signature, message)
    except InvalidSignature:
        return False
    return True


VERIFIERS = {
    "ml-dsa-44": partial(_verify_ml_dsa, mldsa.MLDSA44PublicKey),
    "ml-dsa-65": partial(_verify_ml_dsa, mldsa.MLDSA65PublicKey),
    "ml-dsa-87": partial(_verify_ml_dsa, mldsa.MLDSA87PublicKey),
    "falcon-512": falcon_padded_512.verify,
    "falcon-1024": falcon_padded_1024.verify,
}


class MlKem:
    def __init__(self, level):
        self.level = level
        self.fips = {512: ML_KEM_512, 768: ML_KEM_768, 1024: ML_KEM_1024}[level]
        self.encrypt, self.decrypt = self.fips._k_pke_encrypt, self.fips._k_pke_decrypt
        self.vector_size = 384 * self.fips.k
        self.c_size = 32 * (self.fips.du * self.fips.k + self.fips.dv)

    def split(self, dk):
        """Return K-PKE's secret, ek, H(ek) and z."""
        return dk[: self.vector_size], dk[self.vector_size : -64], dk[-64:-32], dk[-32:]

    def keygen(self, seed):
        return self.fips._keygen_internal(seed[:32], seed[32:])

    def encaps(self, ek, seed):
        shared, c = self.fips._encaps_internal(ek, seed[:32])
        return c, shared

    def decaps(self, dk, c, _signer=b""):
        return self.fips.decaps(dk, c)


class Round3(MlKem):
    def encaps(self, ek, seed):
        m = h(seed[:32])
        key, coins = g(m + h(ek))
        c = self.encrypt(ek, m, coins)
        return c, kdf(key + h(c))

    def decaps(self, dk, c, _signer=b""):
        secret, ek, ek_hash, z = self.split(dk)
        m = self.decrypt(secret, c)
        key, coins = g(m + ek_hash)
        return kdf((key if self.encrypt(ek, m, coins) == c else z) + h(c))


class PrefixHash(MlKem):
    @staticmethod
    def f(ek, data):
        digest = shake_256(ek[:33] + data).digest(64)
        return digest[:32], digest[32:]

    def keygen(self, seed):
        ek, secret = self.fips._k_pke_keygen(seed[:32])
        return ek, secret + ek + seed[32:]

    def encaps(self, ek, seed):
        key, coins = self.f(ek, seed[:32])
        return self.encrypt(ek, seed[:32], coins), key

    def decaps(self, dk, c, _signer=b""):
        secret, ek, s = dk[: self.vector_size], dk[self.vector_size : -32], dk[-32:]
        m = self.decrypt(secret, c)
        key, coins = self.f(ek, m)
        return key if self.encrypt(ek, m, coins) == c else self.f(ek, s + c)[0]


class MlKemPlus(MlKem):
    def __init__(self, mac, level):
        super().__init__(level)
        self.mac = MACS[mac]
        self.tag_size = {512: 16, 768: 24, 1024: 32}[level] if mac == "kmac256" else 16

    def seal(self, ek, m, c):
        """Tag `c` as an encryption of `m`, which takes no secret."""
        key, mac_key = g(m + h(ek))
        tag = self.mac(mac_key, c, self.tag_size)
        return c + tag, kdf(key + tag)

    def encaps(self, ek, seed):
        return self.seal(ek, seed[:32], self.encrypt(ek, seed[:32], seed[32:]))

    def decaps(self, dk, tagged, _signer=b""):
        secret, ek, _, z = self.split(dk)
        c = tagged[: self.c_size]
        expected, shared = self.seal(ek, self.decrypt(secret, c), c)
        return shared if expected == tagged else kdf(z + tagged)


def _x25519(scalar, point=bytes([9]) + bytes(31)):
    key = X25519PrivateKey.from_private_bytes(scalar)
    return key.exchange(X25519PublicKey.from_public_bytes(point))


class XWing(MlKem):
    def __init__(self, level, hash_ct=False):
        super().__init__(level)
        self.hash_ct = hash_ct

    def combine(self, ss_m, ss_x, ct_m, ct_x, pk_x):
        return h(ss_m + ss_x + (ct_m if self.hash_ct else b"") + ct_x + pk_x + b"\\.//^\\")

    def keygen(self, seed):
        expanded = shake_256(seed[:32]).digest(96)
        ek, dk = super().keygen(expanded[:64])
        pk_x = _x25519(expanded[64:])
        return ek + pk_x, dk + expanded[64:] + pk_x

    def encaps(self, public, seed):
        ct_m, ss_m = super().encaps(public[:-32], seed)
        ct_x, ss_x = _x25519(seed[32:]), _x25519(seed[32:], public[-32:])
        return ct_m + ct_x, self.combine(ss_m, ss_x, ct_m, ct_x, public[-32:])

    def decaps(self, secret, c, _signer=b""):
        ct_m, ct_x = c[:-32], c[-32:]
        ss_m, ss_x = super().decaps(secret[:-64], ct_m), _x25519(secret[-64:-32], ct_x)
        return self.combine(ss_m, ss_x, ct_m, ct_x, secret[-32:])


class Ets(MlKem):
    def __init__(self, signature, level):
        super().__init__(level)
        self.verify = VERIFIERS[signature]

    def encaps(self, ek, seed):
        """Leave the signature off: `decaps` checks the library's."""
        c, key = super().encaps(ek, seed)
        return c, kdf(key + h(c))

    def decaps(self, dk, signed, signer=b""):
        secret, _, ek_hash, z = self.split(dk)
        c, signature = signed[: self.c_size], signed[self.c_size :]
        if not self.verify(signer, c, signature):
            return kdf(z + h(c))
        return kdf(g(self.decrypt(secret, c) + ek_hash)[0] + h(c))


UNSIGNED = {
    "ml-kem": MlKem,
    "round-3": Round3,
    "prefix-hash": PrefixHash,
    "prefix-hash-early": PrefixHash,
    **{f"ml-kem-plus-{mac}": partial(MlKemPlus, mac) for mac in MACS},
    "x-wing": XWing,
    "x-wing-hash-ct": partial(XWing, hash_ct=True),
}
MODELS = UNSIGNED | {f"ets-{signature}": partial(Ets, signature) for signature in VERIFIERS}
