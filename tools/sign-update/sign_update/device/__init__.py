"""Talking to one device: `upload` over SMP, and `flash` through a debug probe.

Nothing here is public API; the two commands are. Most modules need the `device` extra.
"""
