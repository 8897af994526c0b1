"""Builds a CMake project of this repository, once for each set of options."""

import functools
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Literal, get_args

from filelock import FileLock

ROOT = Path(__file__).resolve().parents[3]

Cpu = Literal["cortex-m4", "cortex-m33", "cortex-m7", "cortex-m0plus", "rv32imac"]
"""Each has a toolchain file of that name in cmake/."""
Target = Literal["host", "sanitized", "fuzzer", Cpu]

_SANITIZE = "-O1 -g1 -fno-sanitize-recover=all -fsanitize=address,undefined"
_TOOLCHAINS: dict[Target, list[str]] = {
    "host": ["-DCMAKE_C_FLAGS=-O2 -g1 -fPIC"],
    "sanitized": [f"-DCMAKE_C_FLAGS={_SANITIZE}"],
    "fuzzer": ["-DCMAKE_C_COMPILER=clang", f"-DCMAKE_C_FLAGS={_SANITIZE},fuzzer-no-link"],
    **{cpu: [f"-DCMAKE_TOOLCHAIN_FILE={{tree}}/cmake/{cpu}.cmake"] for cpu in get_args(Cpu)},
}
# Debian's RISC-V compiler has no C library, and its picolibc takes 1 GB. Newlib's headers suit any
# CPU, so a project for RISC-V takes those, and brings the few functions that it calls.
_TOOLCHAINS["rv32imac"] += ["-DCMAKE_C_STANDARD_INCLUDE_DIRECTORIES=/usr/include/newlib"]

# For `make coverage`: the builds for this computer then count the lines that they run.
_COVERAGE = os.environ.get("ETS_COVERAGE") == "1"


class BuildError(Exception):
    """CMake or the compiler failed; the message is its output."""


def _run(*command: str | Path, cwd: Path) -> None:
    environment = dict(os.environ)
    if shutil.which("ccache"):  # most files compile alike in most variants
        environment |= {
            "CMAKE_C_COMPILER_LAUNCHER": "ccache",
            "CCACHE_DIR": str(ROOT / "build/ccache"),
            "CCACHE_NOHASHDIR": "1",
        }
    result = subprocess.run(
        command, cwd=cwd, env=environment, capture_output=True, text=True, check=False
    )
    if result.returncode:
        raise BuildError(result.stdout + result.stderr)


def build(project: str, target: Target = "host", **options: str | int) -> Path:
    """Build the project in the folder `project`, and return its build folder.

    An option such as `shares=4` sets the CMake variable ETS_SHARES. Processes that ask for the
    same build share it.
    """
    return build_in(ROOT, project, target, **options)


@functools.cache
def build_in(tree: Path, project: str, target: Target = "host", **options: str | int) -> Path:
    """The same for a project of another copy of the repository, such as a released one."""
    folder = configure(tree, project, target, **options)
    compile_in(folder)
    return folder


def configure(tree: Path, project: str, target: Target, **options: str | int) -> Path:
    """Return the folder of that build, with nothing compiled yet if it is new."""
    defines = sorted(f"-DETS_{name.upper()}={value}" for name, value in options.items())
    tag = hashlib.sha256(repr(defines).encode()).hexdigest()[:8]
    name = "firmware" if project == "." else project.replace("/", "-")
    counted = _COVERAGE and tree == ROOT and target in ("host", "sanitized")
    variants = tree / ("build/coverage/variants" if counted else "build/variants")
    folder = variants / f"{name}-{target}-{tag}"
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "build.ninja").exists():
            common = ["-GNinja", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
            common += [f"-DETS_PYTHON={sys.executable}"]
            common += [option.format(tree=tree) for option in _TOOLCHAINS[target]]
            if counted:
                common[-1] += " --coverage"  # the last option is the compiler's flags
            _run("cmake", "-S", project, "-B", folder, *common, *defines, cwd=tree)
    return folder


def compile_in(folder: Path, *goals: str) -> None:
    """Make these of Ninja's targets in a configured build. With none, make them all."""
    with FileLock(folder / "lock"):
        _run("ninja", *goals, cwd=folder)
