"""The device's key generation: against the standards' vectors, and for constant time."""

import json
import random
import struct
from functools import reduce
from hashlib import sha3_256, shake_256
from operator import xor

import pytest
from unicorn import UC_HOOK_CODE, arm_const

from etslab.build import build
from etslab.cortex_m import ElfRunner
from etslab.flow import FlowRecorder
from sign_update.algorithms import ML_KEM_768, ML_KEM_1024, X_WING
from sign_update.areas import cells
from sign_update.areas.key import key_area
from sign_update.keys import PublicKey
from support.decapsulation import Q, decapsulate, decode_secret_vector, run
from support.long import long


def generate(kem, shares, seeds, masks=bytes(32)):
    """For each seed, the cell of the key area and that of the identity area, less their seals."""
    output = run(f"{kem.name}-{shares}", "keygen", [(b"", seed + masks) for seed in seeds])
    secret = cells.key_cell_size(kem, shares) - cells.SEAL_SIZE
    public = cells.public_cell_size(kem) - cells.SEALS * cells.SEAL_SIZE
    return list(struct.iter_unpack(f"{secret}s{public}s", output))


def shares_in(area, rank, shares):
    return [struct.unpack_from(f"<{256 * rank}H", area, 48 + 512 * rank * n) for n in range(shares)]


def vector_in(area, rank, shares):
    columns = list(zip(*shares_in(area, rank, shares), strict=True))
    assert max(map(max, columns)) < Q
    return [sum(column) % Q for column in columns]


@pytest.mark.parametrize("shares", [2, 3, long(8)])
@pytest.mark.parametrize(("kem", "rank"), [(ML_KEM_768, 3), (ML_KEM_1024, 4)], ids=["768", "1024"])
def test_nists_seeds_give_nists_keys(shared, kem, rank, shares):
    groups = json.loads((shared / "vectors/acvp/ML-KEM-keyGen-FIPS203.json").read_text())
    [cases] = [g["tests"] for g in groups["testGroups"] if g["parameterSet"] == kem.name.upper()]
    made = generate(kem, shares, [bytes.fromhex(case["d"]) for case in cases])
    assert len(made) == 25
    for case, (area, public) in zip(cases, made, strict=True):
        ek, dk = bytes.fromhex(case["ek"]), bytes.fromhex(case["dk"])
        assert public == (ek + sha3_256(ek).digest()).ljust(len(public), b"\0")
        assert area[:48] == b"ETSK" + struct.pack("<IiI", 1, kem.cose, shares) + dk[-64:-32]
        assert vector_in(area, rank, shares) == decode_secret_vector(dk, rank)
        assert not any(area[48 + 512 * rank * shares :])


def test_x_wings_seeds_give_its_keys(shared):
    cases = json.loads((shared / "vectors/xwing/test-vectors.json").read_text())
    seeds = [bytes.fromhex(case["sk"]) for case in cases]
    assert seeds
    for case, seed, (area, public) in zip(cases, seeds, generate(X_WING, 3, seeds), strict=True):
        pk, provisioned = bytes.fromhex(case["pk"]), key_area("x-wing", seed, 3)
        assert public.startswith(pk + sha3_256(pk).digest())
        assert area[:48] == provisioned[:48]
        assert vector_in(area, 3, 3) == vector_in(provisioned, 3, 3)
        point, *scalars = struct.unpack_from("32s" * 4, area, 48 + 3 * 1536)
        scalar = shake_256(seed).digest(96)[64:]
        assert point == pk[-32:]
        assert reduce(xor, map(int.from_bytes, scalars)) == int.from_bytes(scalar)
        assert scalar not in area


@pytest.mark.parametrize("kem", [ML_KEM_768, ML_KEM_1024, X_WING], ids=str)
def test_the_decapsulation_takes_the_cell(kem):
    [(area, public)] = generate(kem, 3, [bytes(range(32))])
    secret, ciphertext = PublicKey(kem, public[: kem.public_size]).encapsulate()
    expected = shake_256(secret + sha3_256(ciphertext).digest()).digest(64)
    assert decapsulate(f"{kem.name}-3", [(area, ciphertext)]) == [expected]


def test_every_share_changes_with_the_masks():
    [(one, public)], [(other, same)] = (
        generate(ML_KEM_768, 3, [bytes(32)], bytes([n]) * 32) for n in range(2)
    )
    assert public == same
    for first, second in zip(shares_in(one, 3, 3), shares_in(other, 3, 3), strict=True):
        assert sum(a == b for a, b in zip(first, second, strict=True)) < 20


def test_the_secret_decides_no_branch_address_or_division():
    """In the shipped bootloader. The matrix is public, so G is made to give a chosen rho."""
    machine = ElfRunner(
        build(".", "cortex-m4", board="nrf52840dk") / "bootloader.elf", counting=False
    )
    recorder, chosen = FlowRecorder(machine), []

    def choose_g(uc, *_):
        uc.mem_write(uc.reg_read(arm_const.UC_ARM_REG_R0), chosen.pop())

    entry = machine.address("ets_sha3_512") & ~1
    machine.write(entry, struct.pack("<H", 0x4770))  # bx lr
    machine.uc.hook_add(UC_HOOK_CODE, choose_g, None, entry, entry)
    sink = struct.pack("<I", entry + 3)  # another that only returns
    machine.write(entry + 2, struct.pack("<H", 0x4770))

    def flow(rho, sigma):
        chosen.append(b"".join(random.Random(n).randbytes(32) for n in (rho, sigma)))
        machine.call("ets_keygen", sink, bytes(64))
        return recorder.take()

    first = flow(rho=0, sigma=1)
    assert {"cbd2", "ets_scaled_ntt", "base_multiply"} <= recorder.functions(first)
    assert recorder.differences(first, flow(rho=0, sigma=2)) == set()
    # The control: the matrix is drawn by rejection.
    assert "branch" in dict(recorder.differences(first, flow(rho=3, sigma=1)))
