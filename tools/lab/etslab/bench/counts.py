"""Every figure that the emulator gives. None depends on the machine that runs it."""

from etslab.bench import firmware, primitives
from etslab.bench.peers import SHARES
from etslab.bench.results import Results
from etslab.kem_cost import kem_calls


def measure(*, profile_boots: bool = False) -> Results:
    results = Results()
    firmware.measure(results, profile=profile_boots)
    primitives.measure(results)
    for shares in SHARES:
        for name, call in kem_calls(shares).items():
            results.add_call(name, call)
    return results
