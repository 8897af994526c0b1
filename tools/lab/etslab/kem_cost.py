"""What the masked ML-KEM-768 decapsulation costs on the Cortex-M4, at each number of shares."""

from cryptography.hazmat.primitives.asymmetric.mlkem import MLKEM768PrivateKey

from etslab.cortex_m import Call
from etslab.leakage.device import OK, Decapsulator, derive, kem_only_elf
from sign_update.areas.key import key_area

_SEED = bytes(range(64))
_DIGEST_LANES = 8
_SCRATCH_SIZE = 4096  # more than an ets_masks or an ets_masked_bytes


def kem_calls(shares: int) -> dict[str, Call]:
    """Measure `decrypt-and-g.N` and `decapsulate.N`, each checked against `cryptography`.

    The first has masks free: it leaves out the generator's block function, but not the drawing of
    the shuffles. The second has everything but the hardware's generator.
    """
    shared_secret, ciphertext = MLKEM768PrivateKey.from_seed_bytes(_SEED).public_key().encapsulate()
    device = Decapsulator(kem_only_elf(f"ml-kem-768-{shares}"), counting=True)
    device.load_key(key_area("ml-kem-768", _SEED, shares))

    secrets, whole = device.decapsulate(ciphertext)
    if secrets != derive(shared_secret, ciphertext):
        raise AssertionError(f"the decapsulation is wrong at {shares} shares")

    masks, masked = device.allocate(_SCRATCH_SIZE), device.allocate(_SCRATCH_SIZE)
    seeded = device.call("ets_masks_seed", masks).value
    core = device.call("ets_decrypt_and_g", masked, device.key_address, ciphertext, masks)
    device.call("ets_unmask", device.secrets, masked, _DIGEST_LANES)
    if seeded != OK or device.read(device.secrets, 32) != shared_secret:
        raise AssertionError(f"decrypt-and-g is wrong at {shares} shares")
    profile = {name: count for name, count in core.profile.items() if name != "ets_chacha"}
    core = Call(core.value, sum(profile.values()), core.stack, profile)
    return {f"decrypt-and-g.{shares}": core, f"decapsulate.{shares}": whole}
