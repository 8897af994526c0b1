"""Deltas and compressed images, in the format of docs/patch-format.md. This imports numpy."""

from sign_update.patch.codec import MAX_SIZE, decode, encode

__all__ = ["MAX_SIZE", "decode", "encode"]
