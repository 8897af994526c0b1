"""Compiles every C file of ours in one of the builds that has it, with warnings as errors, and runs
clang-tidy on it with that build's flags."""

import json
import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterable
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

from etslab.bench.firmware import SMALLEST
from etslab.build import ROOT, BuildError, Target, compile_in, configure
from etslab.host_device import PROJECT, build_options

# Only a Zephyr workspace can compile these.
ZEPHYR_ONLY = re.compile(
    r"bootloader/port/(zephyr/|chips/(?!nrf53|stm32h5))|app/(src|lib/zephyr)/|boards/.*/zephyr/"
)

# For code that no device runs, the analyser follows a ninth of the paths that it would.
_FEWER_PATHS = ["-Xclang", "-analyzer-config", "-Xclang", "max-nodes=25000"]

Options = dict[str, str | int]

_ALL = "ml-dsa-44,ml-dsa-65,ml-dsa-87,falcon-512,falcon-1024,ecdsa-p256,ed25519"
_ENGINES = str(ROOT / "tests/crypto/native/marked_engines.c")
_MARKED: Options = {"signature": "falcon-512", "sha256_engine": _ENGINES, "aes_engine": _ENGINES}
PROJECTS: list[tuple[str, Target, Options]] = [
    ("tests/crypto/native", "sanitized", {"signature": _ALL}),
    (".", "cortex-m4", {"board": "nrf52840dk"}),
    (".", "cortex-m4", {"board": "stm32f4_disco"}),
    (".", "cortex-m4", {"board": "nrf52840dk-compact"}),
    (".", "cortex-m4", {"board": "nrf52840dk", "signature": "falcon-1024"}),
    (".", "cortex-m4", {"board": "nrf52840dk", "signature": "ml-dsa-65,ecdsa-p256,ed25519"}),
    ("tests/boards/native", "cortex-m4", {"board": "nrf52840dk-qspi"}),
    ("tests/boards/native", "cortex-m4", {"board": "nucleo_l476rg"}),
    ("tests/chips/native", "cortex-m4", {}),
    (".", "cortex-m4", SMALLEST),
    ("tests/compat/host", "host", {"checkout": str(ROOT)}),
    ("tests/fuzz/native", "fuzzer", {}),
    ("tests/crypto/native", "cortex-m4", _MARKED),
    ("tests/cpus/native", "rv32imac", {"signature": "ml-dsa-65,falcon-512"}),
    ("tests/fleet/native", "host", {}),
    ("tests/patch/native", "sanitized", {}),
    (
        "tests/oracles/native",
        "host",
        {"signature": "ml-dsa-65", "shares": 2, "checkout": str(ROOT)},
    ),
    ("tests/decapsulation/native", "sanitized", {}),
    ("tests/kem_comparison/native", "sanitized", {}),
    ("tests/x25519/native", "cortex-m4", {}),
    ("tests/x25519/native", "sanitized", {}),
    ("tools/lab/bench", "cortex-m4", {"signature": "ml-dsa-65", "kernels": "cortex-m4"}),
    ("tools/lab/bench/reference", "host", {}),
    ("tools/lab/faults", "host", {}),
    ("tools/lab/flow", "host", {}),
    ("tools/lab/kems", "cortex-m4", {}),
    ("tools/lab/leakage/device", "cortex-m4", {}),
    ("tools/lab/leakage/tracer", "host", {}),
    (PROJECT, "sanitized", build_options()),
    (PROJECT, "sanitized", build_options(kem="none")),
    (PROJECT, "sanitized", build_options(mode="overwrite")),
    ("tools/lab/sabotage", "host", build_options() | {"images": 3, "stage0": 1}),
    ("tests/pull/native", "sanitized", build_options()),
]


def _arm_flags() -> list[str]:
    """What clang needs to read code as the cross compiler does."""
    command = ["arm-none-eabi-gcc", "-xc", "-E", "-Wp,-v", os.devnull]
    search = subprocess.run(command, capture_output=True, text=True, check=True).stderr
    newlib = re.findall(r"^ (/\S+)$", search, re.MULTILINE)[-1]
    return ["--target=arm-none-eabi", "-fshort-enums", "-isystem", newlib]


class _Compiled(NamedTuple):
    folder: Path
    goal: str
    """Ninja's name for the file's object."""
    flags: list[str]


def _first_builds(folders: Iterable[Path]) -> dict[Path, _Compiled]:
    arm = _arm_flags()
    found: dict[Path, _Compiled] = {}
    for folder in folders:
        for entry in json.loads((folder / "compile_commands.json").read_text()):
            compiler, *flags = shlex.split(entry["command"])
            # Definitions, include paths and the CPU; the rest may be for GCC alone.
            kept = re.findall(
                r"\0(-(?:isystem|include)\0[^\0]+|-(?:[DIU]|m(?:cpu|thumb|float)|std=)[^\0]*)",
                "\0" + "\0".join(flags),
            )
            flags = [part for flag in kept for part in flag.split("\0")]
            flags += arm * ("eabi" in compiler)
            source = entry["file"]
            found.setdefault(Path(source).resolve(), _Compiled(folder, f"{source}^", flags))
    return found


def _check(path: Path, compiled: _Compiled | None) -> str:
    if compiled is None:
        return f"{path}: no build in {Path(__file__).name} compiles it\n"
    try:
        compile_in(compiled.folder, compiled.goal)
    except BuildError as error:
        return str(error)
    command = ["clang-tidy", "--quiet", str(path), "--", *compiled.flags]
    if path.relative_to(ROOT).parts[0] in ("tests", "tools"):
        command += _FEWER_PATHS
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    return (done.stdout or done.stderr) if done.returncode else ""


def main() -> int:
    tops = ("app", "boards", "bootloader", "tests", "tools")
    files = sorted(path for top in tops for path in (ROOT / top).rglob("*.c"))
    files = [path for path in files if not ZEPHYR_ONLY.match(str(path.relative_to(ROOT)))]
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        builds = _first_builds(pool.map(lambda p: configure(ROOT, p[0], p[1], **p[2]), PROJECTS))
        findings = "".join(pool.map(_check, files, map(builds.get, files)))
    print(findings or f"clang-tidy: {len(files)} files are clean")
    return bool(findings)


if __name__ == "__main__":
    sys.exit(main())
