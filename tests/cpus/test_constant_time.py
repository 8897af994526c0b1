"""No key decides a branch, an address or a division of the decapsulation, on any CPU."""

import random

import pytest

from etslab.cortex_m import EmulationError
from etslab.flow import FlowRecorder
from etslab.leakage.device import Options
from etslab.leakage.inputs import Inputs
from support.cpus import CpuDevice, elves

WORD = 2**32 - 1


def decapsulation_differences(device):
    """Between other keys, shares and ciphertexts, with messages of all zeros and all ones."""
    options = Options(device.build.kem.name, device.build.shares, device.build.verifications)
    recorder, flows = FlowRecorder(device), []
    for case in range(2):
        inputs = Inputs(options, case, bytes([255 * case]) * 32)
        area = inputs.key_area(inputs.fixed_key)
        assert device.decapsulate(area, inputs.ciphertext) == inputs.secrets
        flows.append(recorder.take())
    assert {"base_multiply", "ets_cross_terms"} <= recorder.functions(flows[0])
    assert recorder.misaligned(flows[0]) == set()
    return recorder.differences(*flows)


@pytest.mark.parametrize(("cpu", "name"), elves("device", "ml-kem-1024-2", "x-wing-2"))
def test_two_keys_give_the_same_trace(cpu, name):
    assert decapsulation_differences(CpuDevice(cpu, name)) == set()


def differences(device, function, first, second):
    recorder = FlowRecorder(device)
    device.call(function, *first)
    flow = recorder.take()
    device.call(function, *second)
    return recorder.differences(flow, recorder.take())


@pytest.mark.parametrize("aspect", ["branch", "address", "division"])
def test_a_planted_defect_is_found(cpu, aspect):
    found = differences(CpuDevice(cpu), f"secret_{aspect}", (1002, 7), (1003, 7))
    assert aspect in {each for each, _ in found}
    if (cpu, aspect) != ("cortex-m0plus", "division"):  # which is in a helper
        assert found == {(aspect, f"secret_{aspect}")}


def test_with_libgccs_product_x_wing_would_branch_on_the_cortex_m0plus():
    device = CpuDevice("cortex-m0plus", "x-wing-2")
    entry = device.address("ets_multiply_64") & ~1
    # Aligned by a nop: push {r4, lr}; ldr r4, [pc, #4]; blx r4; pop {r4, pc}
    detour = bytes.fromhex("c046" * (entry % 4 // 2) + "10b5 014c a047 10bd")
    device.write(entry, detour + device.address("__aeabi_lmul").to_bytes(4, "little"))
    found = decapsulation_differences(device)
    assert found in ({("branch", "__aeabi_lmul")}, {("branch", "__muldi3")})  # one function


def test_our_product_is_right(cpu):
    device, generator = CpuDevice(cpu), random.Random(0)
    edges = [0, 1, 0xFFFF, 0x10000, 0xFFFF0000, 2**31, WORD, 2**63, 2**64 - 1]
    numbers = edges + [generator.getrandbits(64) for _ in range(6)]
    for a in numbers:
        for b in numbers:
            low = device.call("ets_multiply_64", a, a >> 32, b, b >> 32).value
            high = device.uc.reg_read(device.architecture.arguments[1])
            assert high << 32 | low == a * b % 2**64


def test_a_misaligned_access_faults_on_the_cortex_m0plus():
    device = CpuDevice("cortex-m0plus")
    with pytest.raises(EmulationError, match="in misaligned_load"):
        device.call("misaligned_load", device.allocate(8) + 2)


@pytest.mark.long
def test_a_misaligned_access_is_found_on_risc_v_which_may_trap_it():
    device = CpuDevice("rv32imac")
    recorder = FlowRecorder(device)
    device.call("misaligned_load", device.allocate(8) + 2)
    assert recorder.misaligned(recorder.take()) == {"misaligned_load"}
