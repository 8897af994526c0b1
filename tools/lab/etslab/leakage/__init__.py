"""Side-channel measurements of the compiled decapsulation. docs/leakage.md describes them."""
