"""Signs, updates and boots an emulated nRF52840, with the commands that a user would type."""

import argparse
import re
import shlex
import shutil
import subprocess
import sys
import tempfile
import textwrap
from pathlib import Path

from etslab.build import ROOT

BOARD = "nrf52840dk-compact"
PRODUCT = "--vid example.com --cid sensor"


class Demo:
    """Runs commands in a folder and shows them, and stops if one does not do what is claimed."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.steps = 0

    def step(self, title: str) -> None:
        self.steps += 1
        heading = f"{self.steps}. {title}"
        print(f"\n\033[1m{heading}\033[0m" if sys.stdout.isatty() else f"\n{heading}", flush=True)

    def run(self, arguments: str, *expected: str) -> None:
        """Run sign-update; each of `expected` must be a line of what it prints."""
        tied = re.sub(r"( -\S+) (?!-)", "\\1\0", arguments)  # no break between a flag and its value
        shown = textwrap.wrap(f"$ sign-update {tied}", 92, break_on_hyphens=False)
        print("   " + " \\\n       ".join(shown).replace("\0", " "), flush=True)
        command = [sys.executable, "-m", "sign_update", *shlex.split(arguments)]
        result = subprocess.run(
            command, cwd=self.folder, capture_output=True, text=True, check=False
        )
        output = result.stdout + result.stderr
        # Every command that takes a demo key warns of it. The demo says so once.
        lines = [line for line in output.splitlines() if "for development only" not in line]
        for line in lines:
            print(f"     {line}", flush=True)
        missing = set(expected) - {re.sub(r"^\| | +(?= )", "", line) for line in lines}
        if result.returncode or missing:
            sys.exit(f"The demo failed: exit status {result.returncode}, missing {sorted(missing)}")

    def sign(self, options: str, output: str, firmware: str = "example.bin") -> None:
        self.run(f"sign {options} {PRODUCT} --format 2 -H 0x200 --pad-header {firmware} {output}")

    def power_up(self, options: str, *expected: str) -> None:
        self.run(f"simulate --board {BOARD} flash.hex {options}--run --save flash.hex", *expected)


def show(demo: Demo) -> None:
    demo.step("Make a signing key and a device key. --demo marks them as unfit for a release.")
    for name, algorithm in (("signer", "ml-dsa-65"), ("device", "ml-kem-768")):
        demo.run(f"keygen -k {name}.pem -t {algorithm} --demo")
        demo.run(f"getpub -k {name}.pem -o {name}.pub")

    demo.step("Sign version 1, and make a device's flash image: bootloader, keys and firmware.")
    demo.sign("-k signer.pem -v 1.0.0", "v1.bin")
    demo.run(
        f"provision --board {BOARD} --bootloader bootloader.hex --trust signer.pub "
        f"--device-key device.pem {PRODUCT} --image v1.bin -o flash.hex"
    )

    demo.step("Power up the emulated device: version 1 runs. Lines after | come from its UART.")
    demo.power_up("", "example: running 1.0.0+0")

    demo.step("Sign version 2, encrypted for this device.")
    demo.sign("-k signer.pem -E device.pub -v 2.0.0", "v2.bin")

    demo.step("Forge an update: refused, with no read of the device key.")
    forged = bytearray((demo.folder / "v2.bin").read_bytes())
    forged[_ciphertext_offset(forged)] ^= 1
    (demo.folder / "forged.bin").write_bytes(forged)
    print("   forged.bin is v2.bin with one bit of its ML-KEM ciphertext changed.")
    demo.power_up(
        "--upload forged.bin ", "action: refused", "key reads: 0", "example: running 1.0.0+0"
    )

    demo.step("Send the real one: verified, decapsulated, installed and running on trial.")
    demo.power_up(
        "--upload v2.bin ",
        "etsboot: verified 2.0.0+0",
        "etsboot: decapsulated",
        "etsboot: installed 2.0.0+0",
        "example: running 2.0.0+0",
        "example: confirmed",
    )

    demo.step("Power up again: version 2 confirmed itself, so it stays.")
    demo.power_up("", "etsboot: confirmed 2.0.0+0", "example: running 2.0.0+0")

    demo.step("Version 3 has a new line of code. Sign only the difference from version 2.")
    options = f"-k signer.pem -E device.pub -v 3.0.0 --board {BOARD} --delta-from example.bin"
    demo.sign(options, "v3.bin", "example-next.bin")

    demo.step("Send the delta: the device builds version 3 from the firmware that it runs.")
    demo.power_up("--upload v3.bin ", "etsboot: installed 3.0.0+0", "example: this line is new")


def _ciphertext_offset(package: bytearray) -> int:
    """The start of the recipient's `{-4: 1,088 bytes}`, plus that head."""
    head = bytes.fromhex("a1 23 59 0440")
    return package.rindex(head) + len(head)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "--firmware",
        type=Path,
        default=ROOT / "build" / BOARD,
        help="the folder of a default build of the firmware (default: %(default)s)",
    )
    parser.add_argument(
        "--keep", type=Path, metavar="FOLDER", help="leave the files in a new folder"
    )
    arguments = parser.parse_args()
    names = ("bootloader.hex", "example.bin", "example-next.bin")
    inputs = [arguments.firmware / name for name in names]
    if not all(path.is_file() for path in inputs):
        sys.exit(f"{arguments.firmware} holds no firmware: run `make demo`")
    if arguments.keep and arguments.keep.exists():
        sys.exit(f"{arguments.keep} exists: give --keep a new folder")

    with tempfile.TemporaryDirectory() as folder:
        for path in inputs:
            shutil.copy(path, folder)
        show(Demo(Path(folder)))
        if arguments.keep:
            shutil.copytree(folder, arguments.keep)
    print("\nDone. docs/first-update.md has the steps to type yourself.")


if __name__ == "__main__":
    main()
