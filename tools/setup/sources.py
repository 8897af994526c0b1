"""Unpacks the C sources of sources.lock into build/sources.

It names no mirror: each package tool is asked to download, or asked where it would.
"""

import hashlib
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
import tomllib
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

ROOT = Path(__file__).resolve().parents[2]

Entry = dict[str, Any]


class UnavailableError(Exception):
    """One place does not have a source; the next may."""


def run(*command: str | Path, cwd: Path | None = None, **environment: str) -> str:
    try:
        done = subprocess.run(
            command,
            cwd=cwd,
            env=os.environ | environment,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            check=False,
        )
    except FileNotFoundError:
        raise UnavailableError(f"{command[0]} is not installed") from None
    if done.returncode:
        reason = done.stderr.strip().splitlines()[-1:] or ["failed"]
        raise UnavailableError(f"{command[0]}: {reason[0]}")
    return done.stdout


def from_npm(name: str, scratch: Path) -> Path:
    run("npm", "pack", "--ignore-scripts", name, cwd=scratch)
    return next(scratch.glob("*.tgz"))


def from_debian(name: str, scratch: Path) -> Path:
    mirrors = run("apt-get", "indextargets", "--format", "$(REPO_URI)", "Label: Debian").split()
    if not mirrors:
        raise UnavailableError("apt knows no Debian mirror; run apt-get update")
    run("/usr/lib/apt/apt-helper", "download-file", mirrors[0] + name, scratch / "archive")
    return scratch / "archive"


def from_crate(name: str, scratch: Path) -> Path:
    run("cargo", "info", name, cwd=scratch)
    cache = Path(os.environ.get("CARGO_HOME", Path.home() / ".cargo")) / "registry/cache"
    for path in cache.glob(f"*/{name.replace('@', '-')}.crate"):
        return path
    raise UnavailableError("cargo kept no archive")


def from_pypi(name: str, scratch: Path, sha256: str) -> Path:
    # pip runs a source distribution's build script, so it must check the hash first.
    (scratch / "pin").write_text(f"{name} --hash=sha256:{sha256}\n")
    options = ["--no-deps", "--no-binary", name.partition("==")[0], "-r", "pin"]
    run(sys.executable, "-m", "pip", "download", *options, cwd=scratch)
    return next(scratch.glob("*.tar.gz"))


def unpack(archive: Path, root: str, keep: list[str], out: Path) -> None:
    with tarfile.open(archive) as tar:
        for member in tar:
            path = PurePosixPath(member.name)
            if not member.isfile() or ".." in path.parts or not path.is_relative_to(root):
                continue
            name = str(path.relative_to(root))
            if name.startswith(tuple(keep)) and (contents := tar.extractfile(member)):
                (out / name).parent.mkdir(parents=True, exist_ok=True)
                (out / name).write_bytes(contents.read())


def use_archive(entry: Entry, archive: Entry, scratch: Path) -> None:
    tools: dict[str, Callable[[str, Path], Path]] = {
        "npm": from_npm,
        "debian": from_debian,
        "crate": from_crate,
        "pypi": partial(from_pypi, sha256=archive["sha256"]),
    }
    (kind,) = tools.keys() & archive.keys()
    path = tools[kind](archive[kind], scratch)
    if hashlib.sha256(path.read_bytes()).hexdigest() != archive["sha256"]:
        raise UnavailableError(f"{archive[kind]} has the wrong SHA-256")
    unpack(path, archive["root"], entry["keep"], scratch / "out")


def use_checkout(entry: Entry, checkout: Path, scratch: Path) -> None:
    run("git", "-C", checkout, "archive", "--prefix=top/", "-o", scratch / "tar", entry["commit"])
    unpack(scratch / "tar", "top", entry["keep"], scratch / "out")


def use_upstream(entry: Entry, scratch: Path) -> None:
    run("git", "init", "--bare", scratch / "git")
    fetch = ["fetch", "--depth=1", entry["upstream"], entry["commit"]]
    run("git", "-C", scratch / "git", *fetch, GIT_TERMINAL_PROMPT="0")
    use_checkout(entry, scratch / "git", scratch)


def places(name: str, entry: Entry) -> Iterator[Callable[[Path], None]]:
    for folder in ROOT.parents:
        if (folder / ".west").is_dir():
            yield partial(use_checkout, entry, folder / "modules/etsboot" / name)
    for archive in entry["archives"]:
        yield partial(use_archive, entry, archive)
    yield partial(use_upstream, entry)


def install(name: str, entry: Entry, sources: Path) -> None:
    stamp = sources / name / ".locked"
    if stamp.exists() and stamp.read_text() == repr(entry):
        return
    print(f"Getting {name}", flush=True)
    reasons = []
    for place in places(name, entry):
        with tempfile.TemporaryDirectory(dir=sources) as folder:
            try:
                place(Path(folder))
            except UnavailableError as error:
                reasons.append(str(error))
                continue
            (Path(folder) / "out" / stamp.name).write_text(repr(entry))
            shutil.rmtree(sources / name, ignore_errors=True)
            (Path(folder) / "out").rename(sources / name)
            return
    sys.exit(f"Could not get {name}:\n  " + "\n  ".join(reasons))


def main() -> None:
    sources = ROOT / "build/sources"
    sources.mkdir(parents=True, exist_ok=True)
    for name, entry in tomllib.loads((ROOT / "sources.lock").read_text()).items():
        install(name, entry, sources)


if __name__ == "__main__":
    main()
