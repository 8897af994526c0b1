"""Builds a CMake project of this repository, once for each set of options."""

import fcntl
import functools
import hashlib
import os
import shutil
import subprocess
import sys
from pathlib import Path
from typing import Literal

ROOT = Path(__file__).resolve().parents[3]

Target = Literal["host", "sanitized", "fuzzer", "cortex-m4"]

_SANITIZE = "-O1 -g -fno-sanitize-recover=all -fsanitize=address,undefined"
_TOOLCHAINS: dict[Target, list[str]] = {
    "host": ["-DCMAKE_C_FLAGS=-O2 -g -fPIC"],
    "sanitized": [f"-DCMAKE_C_FLAGS={_SANITIZE}"],
    "fuzzer": ["-DCMAKE_C_COMPILER=clang", f"-DCMAKE_C_FLAGS={_SANITIZE},fuzzer-no-link"],
    "cortex-m4": [f"-DCMAKE_TOOLCHAIN_FILE={ROOT / 'cmake/cortex-m4.cmake'}"],
}


class BuildError(Exception):
    """CMake or the compiler failed; the message is its output."""


def _run(*command: str | Path) -> None:
    environment = dict(os.environ)
    if shutil.which("ccache"):  # most files compile alike in most variants
        environment |= {
            "CMAKE_C_COMPILER_LAUNCHER": "ccache",
            "CCACHE_DIR": str(ROOT / "build/ccache"),
            "CCACHE_NOHASHDIR": "1",
        }
    result = subprocess.run(command, env=environment, capture_output=True, text=True, check=False)
    if result.returncode:
        raise BuildError(result.stdout + result.stderr)


@functools.cache
def build(project: str, target: Target = "host", **options: str | int) -> Path:
    """Build the project in the folder `project`, and return its build folder.

    An option such as `shares=4` sets the CMake variable ETS_SHARES. Processes that ask for the
    same build share it.
    """
    defines = sorted(f"-DETS_{name.upper()}={value}" for name, value in options.items())
    tag = hashlib.sha256(repr(defines).encode()).hexdigest()[:8]
    name = "firmware" if project == "." else project.replace("/", "-")
    folder = ROOT / "build/variants" / f"{name}-{target}-{tag}"
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "lock").open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        if not (folder / "build.ninja").exists():
            common = ["-GNinja", "-DCMAKE_EXPORT_COMPILE_COMMANDS=ON"]
            common += [f"-DETS_PYTHON={sys.executable}", *_TOOLCHAINS[target]]
            _run("cmake", "-S", ROOT / project, "-B", folder, *common, *defines)
        _run("cmake", "--build", folder)
    return folder
