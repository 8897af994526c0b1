"""The peers that our tables and charts compute with. docs/performance.md gives the sources."""

SHARES = range(2, 9)

# Executed Cortex-M4 instructions for Kyber768, by shares, with masks free and nothing shuffled.
PQM4_MASKED_FO = {2: 5_797_909, 3: 9_804_218, 4: 14_585_660, 8: 43_146_921}
PQM4_MASKED_DECRYPT_AND_G = {2: 530_594, 3: 886_533, 4: 1_302_512, 8: 3_780_581}
MKM4_FO = {2: 2_128_703}
MKM4_DECRYPT_AND_G = {2: 168_928}


def _from_two_shares(*kilocycles: int) -> dict[int, int]:
    return {shares: 1000 * cost for shares, cost in enumerate(kilocycles, 2)}


# Cycles, from table 6 of the EtS paper.
PAPER_FO = _from_two_shares(3_178, 57_141, 97_294, 174_220, 258_437, 350_529)
PAPER_ETS = {
    "ml-dsa-65": _from_two_shares(2_568, 6_571, 9_415, 15_910, 22_691, 29_598),
    "falcon-1024": _from_two_shares(1_316, 5_319, 8_163, 14_658, 21_439, 28_346),
}
