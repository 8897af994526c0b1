"""Takes the figures of the `kems` report, and checks every result that it times."""

import hashlib
import statistics
from collections import defaultdict
from collections.abc import Sequence

from etslab.kems import exchange
from etslab.kems.exchange import Credentials, Exchange
from etslab.kems.library import SEED_SIZE, CortexM4, Kem

Figures = dict[str, float]

_BATCH = 25


class DefectError(Exception):
    """Two computations that must agree did not."""


def _seed(purpose: str, sample: int = 0) -> bytes:
    """The same for every scheme, so that all of them expand the same matrices."""
    return hashlib.shake_256(f"{purpose} {sample}".encode()).digest(SEED_SIZE)


def _require(agreement: bool, kem: Kem, what: str) -> None:
    if not agreement:
        raise DefectError(f"{kem.name} at level {kem.level}: {what}")


def sizes(kem: Kem) -> Figures:
    return {
        f"{kem.name}.{kem.level}.public-key": kem.public_size,
        f"{kem.name}.{kem.level}.ciphertext": kem.ciphertext_size,
    }


def costs(host: Kem, processor: CortexM4, samples: int) -> Figures:
    """Count instructions on the Cortex-M4, as means: rejection sampling makes them vary."""
    device = Kem(host.name, host.level, processor)
    signer_public, signer_secret = host.signer_keygen(_seed("signer"))
    counts: dict[str, list[int]] = defaultdict(list)

    def record(operation: str, agreement: bool) -> None:
        _require(agreement, host, f"{operation} on the Cortex-M4 disagrees with the host")
        counts[operation].append(processor.last.instructions)

    for sample in range(samples):
        key_seed, coins = _seed("key", sample), _seed("coins", sample)
        public, secret = host.keygen(key_seed)
        ciphertext, shared = host.encaps(public, coins, signer_secret)
        record("keygen", device.keygen(key_seed) == (public, secret))
        record("encaps", device.encaps(public, coins, signer_secret) == (ciphertext, shared))
        record("decaps", device.decaps(secret, ciphertext, signer_public) == shared)
        if host.signed:
            record("verify", device.signer_check(ciphertext, signer_public))

    return {
        f"{host.name}.{host.level}.{operation}": round(statistics.mean(values))
        for operation, values in counts.items()
    }


def _time_batch(kem: Kem, kind: Exchange, count: int) -> list[int]:
    client_public, client_secret = kem.keygen(_seed("client"))
    server_public, server_secret = kem.keygen(_seed("server"))
    client = Credentials(client_secret, server_public)
    server = Credentials(server_secret, client_public)
    asked, answered = exchange.run(kem, kind, client, server, count)
    agreement = [session.key for session in asked] == [session.key for session in answered]
    _require(agreement, kem, f"the two sides of {kind.name} derived different keys")
    return [session.nanoseconds for session in asked]


def round_trips(kems: Sequence[Kem], rounds: int) -> Figures:
    """Time each exchange, in microseconds.

    The schemes take turns in short batches, and the fastest round counts. On a busy machine a
    median would measure the scheduler, which interrupts long exchanges more often than short ones.
    """
    times: dict[str, list[int]] = defaultdict(list)
    for done in range(0, rounds, _BATCH):
        for kind in Exchange:
            for kem in kems:
                key = f"{kem.name}.{kem.level}.{kind.name.lower()}-us"
                times[key] += _time_batch(kem, kind, min(_BATCH, rounds - done))
    return {key: round(min(values) / 1000) for key, values in times.items()}
