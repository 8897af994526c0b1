"""The savings that the papers report, to be set beside the ones measured here."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Claim:
    """By how many percent `scheme` costs less than `baseline`; negative if it costs more."""

    scheme: str
    baseline: str
    operation: str
    paper: Mapping[int, float]
    """By level."""


CLAIMS = (
    # "Faster generic IND-CCA secure KEM using encrypt-then-MAC", from the medians of Tables 4 to 7.
    Claim("ml-kem-plus-poly1305", "ml-kem", "decaps", {512: 72.2}),
    Claim("ml-kem-plus-gmac", "ml-kem", "decaps", {512: 68.9}),
    Claim("ml-kem-plus-cmac", "ml-kem", "decaps", {512: 66.9}),
    Claim("ml-kem-plus-kmac256", "ml-kem", "decaps", {512: 66.4, 768: 71.9, 1024: 74.7}),
    Claim("ml-kem-plus-poly1305", "ml-kem", "encaps", {512: -1.8}),
    Claim("ml-kem-plus-poly1305", "ml-kem", "ke-us", {512: 23.9}),
    Claim("ml-kem-plus-poly1305", "ml-kem", "uake-us", {512: 29.0}),
    Claim("ml-kem-plus-poly1305", "ml-kem", "ake-us", {512: 39.5}),
    Claim("ml-kem-plus-kmac256", "ml-kem", "ke-us", {768: 23.7, 1024: 25.4}),
    Claim("ml-kem-plus-kmac256", "ml-kem", "uake-us", {768: 28.4, 1024: 31.3}),
    Claim("ml-kem-plus-kmac256", "ml-kem", "ake-us", {768: 30.6, 1024: 44.9}),
    # "Faster Lattice-Based KEMs via a Generic Fujisaki-Okamoto Transform Using Prefix Hashing",
    # Table 2.
    Claim("prefix-hash", "round-3", "keygen", {512: 45, 768: 38, 1024: 30}),
    Claim("prefix-hash", "round-3", "encaps", {512: 54, 768: 50, 1024: 47}),
    Claim("prefix-hash", "round-3", "decaps", {512: 0, 768: 0, 1024: 0}),
    Claim("prefix-hash-early", "round-3", "decaps", {512: 36, 768: 32, 1024: 30}),
    # The X-Wing paper, section 8.2.
    Claim("x-wing", "x-wing-hash-ct", "encaps", {768: 8}),
    Claim("x-wing", "x-wing-hash-ct", "decaps", {768: 9}),
    # "PQ Authenticated Encryption against Chosen-Ciphertext SCA", Table 6, with no masking.
    Claim("ets-ml-dsa-65", "round-3", "decaps", {768: -186}),
    Claim("ets-falcon-1024", "round-3", "decaps", {768: -39}),
)


def compare(figures: Mapping[str, float]) -> Iterator[tuple[Claim, int, float]]:
    """Give each claim and level that `figures` covers, with the saving measured, in percent."""
    for claim in CLAIMS:
        for level in claim.paper:
            cost = figures.get(f"{claim.scheme}.{level}.{claim.operation}")
            baseline = figures.get(f"{claim.baseline}.{level}.{claim.operation}")
            if cost and baseline:
                yield claim, level, round(100 * (1 - cost / baseline), 1)
