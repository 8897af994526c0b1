"""The commands that zephyr/sysbuild/map.cmake runs. Each prints its reason if it fails."""

import argparse
import pickle
import sys
from pathlib import Path

from etsmap import inputs, tree
from etsmap.check import check_images
from etsmap.model import MapError


def _load(image: Path) -> tree.Tree:
    """The devicetree of a configured image. This needs Zephyr's edtlib on the path."""
    return pickle.loads((image / "zephyr/edt.pickle").read_bytes())


def _write(folder: Path, given: inputs.Inputs) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    for name, text in given.files().items():
        path = folder / name
        if not path.exists() or path.read_text(encoding="utf-8") != text:  # or all is rebuilt
            path.write_text(text, encoding="utf-8")


def main() -> None:
    parser = argparse.ArgumentParser(prog="etsmap")
    parser.add_argument("command", choices=("folder", "tree", "check"))
    parser.add_argument("first", type=Path, help="the board folder, or the bootloader's build")
    parser.add_argument("second", type=Path, help="the output folder, or the application's build")
    parser.add_argument("--watchdog", action="store_true")
    parser.add_argument("--recovery", action="store_true")
    parser.add_argument("--images", type=int, default=1)
    given = parser.parse_args()
    try:
        if given.command == "folder":
            _write(given.second, inputs.from_folder(given.first, given.images))
        elif given.command == "tree":
            edt = _load(given.first)
            found = inputs.from_tree(
                edt, watchdog=given.watchdog, recovery=given.recovery, images=given.images
            )
            _write(given.second, found)
        else:
            first, second = (tree.read_partitions(_load(at)) for at in (given.first, given.second))
            check_images(first, second, given.images)
    except MapError as error:
        sys.exit(str(error))


if __name__ == "__main__":
    main()
