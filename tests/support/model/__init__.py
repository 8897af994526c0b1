"""A second implementation of format 2, written from the pages under docs/ alone.

It shares no code with the tool or the bootloader, and must not be mended by reading theirs: where
it disagrees with them, either they or a page is wrong. Keys are objects as in `sign_update.api`,
of which it asks only the raw public key and the bare signature or KEM operation.
"""
