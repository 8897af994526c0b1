"""The whole bootloader, as it is compiled for each CPU."""

import os
import random

import pytest

from etslab.flow import FlowRecorder
from etslab.leakage.device import OK
from etslab.product import KeyedProduct
from sign_update.keys import generate_key
from support.cpus import TUNED, CpuDevice

SIZE = 9001  # of a body: more than two sectors, and not whole words
# The functions that look up AES's tables, in our kernel and in mbedTLS.
TUNED_AES = {"sub_word", "partial_round", "ets_aes_run", "ets_aes_decrypt_block"}
PORTABLE_AES = {
    f"ets_mbedtls_{name}"
    for name in ("aes_setkey_enc", "aes_setkey_dec", "internal_aes_encrypt", "internal_aes_decrypt")
}


@pytest.fixture(scope="module")
def product():
    return KeyedProduct.make("ml-dsa-65")


@pytest.fixture
def device(cpu, product):
    device = CpuDevice(cpu)
    device.provision(product, product.factory("1.0.0", SIZE))
    return device


def test_an_update_is_installed_and_confirmed_and_the_next_reverted(device, product):
    assert device.boot() == "1.0.0"
    second, third = product.update("2.0.0", SIZE), product.update("3.0.0", SIZE)
    device.upload(second.data)
    assert device.boot() == "2.0.0"
    assert device.asked_for_key
    assert device.holds(product.installed(second))
    assert device.call("ets_confirm").value == OK

    device.upload(third.data)
    assert device.boot(seed=1) == "3.0.0"
    assert device.boot(seed=2) == "2.0.0"
    assert device.holds(product.installed(second))


@pytest.mark.parametrize("place", [0x200 + SIZE - 1, -100], ids=["body", "envelope"])
def test_a_changed_package_is_refused_without_the_key(device, product, place):
    data = bytearray(product.update("2.0.0", SIZE).data)
    data[place] ^= 1
    device.upload(bytes(data))
    assert device.boot() == "1.0.0"
    assert not device.asked_for_key


def test_no_key_steers_an_update_but_for_the_look_ups_of_aes(cpu, product, monkeypatch):
    """Two devices with other device, content and backup keys install the same firmware."""
    factory, flows, real = product.factory("1.0.0", SIZE), [], os.urandom
    # The IV is public, and decides where the counter carries.
    iv = random.Random(0).randbytes(16)
    monkeypatch.setattr(os, "urandom", lambda size: iv if size == len(iv) else real(size))
    for _ in range(2):
        keyed = KeyedProduct(product.signers, generate_key("ml-kem-768"))
        device = CpuDevice(cpu)
        device.provision(keyed, factory)
        device.upload(keyed.update("2.0.0", SIZE).data)
        recorder = FlowRecorder(device)
        recorder.skip("ets_signature_verify")
        assert device.boot() == "2.0.0"
        flows.append(recorder.take())

    assert {"ets_cross_terms", "ets_aes_unwrap", "ets_aes_ctr"} <= recorder.functions(flows[0])
    # The CRC is that of the budget's note, which holds a hash of the public ciphertext.
    look_ups = {*(TUNED_AES if cpu in TUNED else PORTABLE_AES), "ets_crc32"}
    assert recorder.differences(*flows) == {("address", function) for function in look_ups}
    assert recorder.misaligned(flows[0]) == set()
