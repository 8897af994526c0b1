"""Copies a bootloader's binary without the page of stage 0.

Usage: drop_stage0.py PAGE_SIZE WHOLE UPDATE
"""

import sys
from pathlib import Path

if __name__ == "__main__":
    page, whole, update = sys.argv[1:]
    Path(update).write_bytes(Path(whole).read_bytes()[int(page) :])
