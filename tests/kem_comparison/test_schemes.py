"""Each scheme against its model, and against public vectors where it has any."""

import json
import random

import pytest

from etslab.kems.library import LEVELS, CortexM4, Kem, scheme_names
from support.kem_models import MODELS


def flip(data, index):
    changed = bytearray(data)
    changed[index] ^= 1
    return bytes(changed)


def test_every_scheme_has_a_model():
    assert scheme_names() == list(MODELS)


@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", MODELS)
def test_agrees_with_its_model_and_rejects_changed_ciphertexts(name, level):
    kem, model = Kem(name, level), MODELS[name](level)
    rng = random.Random(f"{name} {level}")
    key_seed, coins, signer_seed = (rng.randbytes(64) for _ in range(3))
    signer_public, signer_secret = kem.signer_keygen(signer_seed)

    public, secret = kem.keygen(key_seed)
    assert (public, secret) == model.keygen(key_seed)
    ciphertext, shared = kem.encaps(public, coins, signer_secret)
    unsigned = ciphertext[: model.c_size] if kem.signed else ciphertext
    assert (unsigned, shared) == model.encaps(public, coins)
    assert kem.decaps(secret, ciphertext, signer_public) == shared
    assert model.decaps(secret, ciphertext, signer_public) == shared

    # The lowest bit of u leaves the message as it was, so only the transform can catch it.
    pke_secret, c = secret[: model.vector_size], ciphertext[: model.c_size]
    assert model.decrypt(pke_secret, flip(c, 0)) == model.decrypt(pke_secret, c)

    size = len(ciphertext)
    for index in {0, model.c_size - 1, model.c_size % size, size - 1}:
        changed = flip(ciphertext, index)
        rejection = kem.decaps(secret, changed, signer_public)
        assert rejection != shared
        assert rejection == model.decaps(secret, changed, signer_public)


@pytest.fixture(scope="module")
def cortex_m4():
    return CortexM4(counting=False)


@pytest.mark.long
@pytest.mark.parametrize("level", LEVELS)
@pytest.mark.parametrize("name", MODELS)
def test_the_cortex_m4_gives_the_same_bytes(cortex_m4, name, level):
    host, device = Kem(name, level), Kem(name, level, cortex_m4)
    seed = random.Random(level).randbytes(64)
    signer_public, signer_secret = host.signer_keygen(seed)
    public, secret = host.keygen(seed)
    ciphertext, shared = host.encaps(public, seed[::-1], signer_secret)

    assert device.keygen(seed) == (public, secret)
    if "falcon" not in name or level == 768:  # its signing takes a second to emulate
        assert device.encaps(public, seed[::-1], signer_secret) == (ciphertext, shared)
    assert device.decaps(secret, ciphertext, signer_public) == shared
    changed = flip(ciphertext, 0)
    rejection = host.decaps(secret, changed, signer_public)
    assert device.decaps(secret, changed, signer_public) == rejection


def test_ets_rejects_another_signer():
    kem = Kem("ets-ml-dsa-44", 768)
    public, secret = kem.keygen(bytes(64))
    trusted, _ = kem.signer_keygen(bytes(64))
    stranger_public, stranger_secret = kem.signer_keygen(b"\1" * 64)
    ciphertext, shared = kem.encaps(public, bytes(64), stranger_secret)
    assert kem.signer_check(ciphertext, stranger_public)
    assert not kem.signer_check(ciphertext, trusted)
    assert kem.decaps(secret, ciphertext, trusted) != shared


def test_x_wing_passes_the_drafts_vectors(shared, cortex_m4):
    vectors = json.loads((shared / "vectors/xwing/test-vectors.json").read_text())
    assert vectors
    for kem in (Kem("x-wing", 768), Kem("x-wing", 768, cortex_m4)):
        for vector in vectors:
            v = {field: bytes.fromhex(value) for field, value in vector.items()}
            public, secret = kem.keygen(v["seed"] + bytes(32))
            assert public == v["pk"]
            assert kem.encaps(public, v["eseed"]) == (v["ct"], v["ss"])
            assert kem.decaps(secret, v["ct"]) == v["ss"]


@pytest.mark.parametrize("level", LEVELS)
def test_ml_kem_passes_nists_vectors(shared, level):
    def cases(file, fields, function=None):
        groups = json.loads((shared / f"vectors/acvp/ML-KEM-{file}-FIPS203.json").read_text())
        (group,) = (
            group
            for group in groups["testGroups"]
            if (group["parameterSet"], group.get("function")) == (f"ML-KEM-{level}", function)
        )
        return [[bytes.fromhex(case[field]) for field in fields.split()] for case in group["tests"]]

    kem = Kem("ml-kem", level)
    for d, z, ek, dk in cases("keyGen", "d z ek dk"):
        assert kem.keygen(d + z) == (ek, dk)
    for ek, m, c, k in cases("encapDecap", "ek m c k", "encapsulation"):
        assert kem.encaps(ek, m + bytes(32)) == (c, k)
    for dk, c, k in cases("encapDecap", "dk c k", "decapsulation"):
        assert kem.decaps(dk, c) == k


@pytest.mark.parametrize(("name", "level"), [("ml-kem", 769), ("kyber", 768), ("", 0)])
def test_an_unknown_scheme_is_refused(name, level):
    with pytest.raises(ValueError, match="no scheme"):
        Kem(name, level)


def test_a_short_input_never_reaches_the_library():
    with pytest.raises(ValueError, match="ciphertext has 767 bytes, but must have 768"):
        Kem("ml-kem", 512).decaps(bytes(1632), bytes(767))
