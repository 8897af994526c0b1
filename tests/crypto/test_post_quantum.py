"""What holds for every post-quantum scheme."""

import pytest

from etslab.bench.reference import SCHEMES
from sign_update.areas.prepared import prepare


def flip(data, rng, start=0):
    changed = bytearray(data)
    changed[rng.randrange(start, len(data))] ^= 1 << rng.randrange(8)
    return bytes(changed)


@pytest.mark.parametrize("name", SCHEMES)
def test_agrees_with_pqclean(device, rng, name):
    scheme, verdicts = SCHEMES[name], []
    for seed in range(4):
        key, secret = scheme.keys(seed)
        prepared = prepare(name, key)
        for _ in range(6):
            message = rng.randbytes(rng.randrange(1, 400))
            signature = scheme.sign(secret, message, rng.getrandbits(32))
            for case in [
                (key, message, signature),
                (flip(key, rng), message, signature),
                (key, flip(message, rng), signature),
                (key, message, flip(signature, rng)),
                (key, message, flip(signature, rng, start=len(signature) - 80)),
                (key, message, signature[:1] + rng.randbytes(len(signature) - 1)),
            ]:
                verdicts.append(scheme.verify(*case))
                assert device.accepts(name, *case) == verdicts[-1]
                if prepared and case[0] == key:
                    assert device.accepts(name, *case, prepared) == verdicts[-1]
    assert verdicts.count(True) == 24


@pytest.mark.parametrize("name", SCHEMES)
def test_wrong_sizes_and_algorithms_are_refused(device, name):
    key, secret = SCHEMES[name].keys(0)
    signature = SCHEMES[name].sign(secret, b"")
    assert device.accepts(name, key, b"", signature)
    for wrong in (b"", signature[:-1], signature + b"\0"):
        assert not device.accepts(name, key, b"", wrong)
    for wrong in (b"", key[:-1], key + b"\0"):
        assert not device.accepts(name, wrong, b"", signature)
    for other in SCHEMES.keys() - {name}:
        assert not device.accepts(other, key, b"", signature)
