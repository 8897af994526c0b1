"""A real PKCS#11 token, kryoptic, which tools/setup/hsm.sh builds."""

import ctypes
import os
from contextlib import contextmanager
from ctypes import c_char_p, c_ulong
from unittest import mock
from urllib.parse import quote

import pkcs11
from pkcs11 import Attribute, KeyType

from etslab.build import ROOT
from sign_update.keys import der, encoding
from support.needs import require

MODULE = ROOT / "build/tools/kryoptic/libkryoptic_pkcs11.so"
LABEL = "release keys"
PIN = "user-pin-1234"

_OFFICER_PIN = "officer-pin-1234"
_KINDS = {
    "ml-dsa-44": (KeyType.ML_DSA, {Attribute.PARAMETER_SET: 1}),
    "ml-dsa-65": (KeyType.ML_DSA, {Attribute.PARAMETER_SET: 2}),
    "ml-dsa-87": (KeyType.ML_DSA, {Attribute.PARAMETER_SET: 3}),
    "ecdsa-p256": (KeyType.EC, {Attribute.EC_PARAMS: der.oid(encoding.P256_CURVE)}),
    "ed25519": (KeyType.EC_EDWARDS, {Attribute.EC_PARAMS: der.oid("1.3.101.112")}),
}


def uri(label, query=""):
    return f"pkcs11:token={quote(LABEL)};object={label}?module-path={quote(str(MODULE))}{query}"


@contextmanager
def new_token(folder, algorithms):
    """A token with one key pair for each algorithm, labelled with its name, made inside it."""
    require(MODULE.exists(), "the token that tools/setup/hsm.sh builds")
    with mock.patch.dict(os.environ, KRYOPTIC_CONF=str(folder / "token.sql")):
        library = pkcs11.lib(str(MODULE))
        try:
            [slot] = library.get_slots()
            _initialise(slot)
            with slot.get_token().open(rw=True, user_pin=PIN) as session:
                for algorithm in algorithms:
                    _generate(session, algorithm)
            yield slot
        finally:
            pkcs11.unload(str(MODULE))


class _Functions(ctypes.Structure):
    """The start of CK_FUNCTION_LIST, for C_InitToken, which python-pkcs11 does not offer."""

    _fields_ = (
        ("version", ctypes.c_ubyte * 2),
        ("earlier", ctypes.c_void_p * 9),
        ("init_token", ctypes.CFUNCTYPE(c_ulong, c_ulong, c_char_p, c_ulong, c_char_p)),
    )


def _initialise(slot):
    functions = ctypes.POINTER(_Functions)()
    assert ctypes.CDLL(MODULE).C_GetFunctionList(ctypes.byref(functions)) == 0
    pin, label = _OFFICER_PIN.encode(), LABEL.ljust(32).encode()
    assert functions.contents.init_token(slot.slot_id, pin, len(pin), label) == 0
    with slot.get_token().open(rw=True, so_pin=_OFFICER_PIN) as session:
        session.init_pin(PIN)


def _generate(session, algorithm):
    kind, template = _KINDS[algorithm]
    session.generate_keypair(
        kind,
        label=algorithm,
        id=b"\x01" + algorithm.encode(),
        store=True,
        public_template=template,
        private_template={Attribute.SENSITIVE: True, Attribute.EXTRACTABLE: False},
    )
