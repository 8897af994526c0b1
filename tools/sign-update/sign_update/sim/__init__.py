"""The emulator beneath `sign-update simulate`. `machine` and `counter` need the `sim` extra."""
