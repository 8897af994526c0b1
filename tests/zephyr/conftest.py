from pathlib import Path

import pytest

from etslab.renode import Renode
from support.zephyr import Build, RenodeDevice


def pytest_addoption(parser):
    parser.addoption(
        "--zephyr-build",
        metavar="DIR",
        help="a finished `west build` with --sysbuild, or one of app/ for native_sim",
    )
    parser.addoption(
        "--new-bootloader",
        metavar="FILE",
        type=Path,
        help="the bootloader-update.bin of another build, to replace this build's own",
    )
    parser.addoption(
        "--fault-sites",
        type=float,
        default=0.05,
        metavar="N",
        help="how many executions of each instruction to fault, on average",
    )


def folder_of(config):
    given = config.getoption("--zephyr-build", None)
    return Path(given).resolve() if given else None


def pytest_collection_modifyitems(config, items):
    """A test that needs a kind of build runs only when it is given one."""
    missing = {"any_build", "native_build"}
    if folder := folder_of(config):
        if (folder / "zephyr/zephyr.exe").exists():
            missing.remove("native_build")
        elif (folder / "factory.hex").exists() and (folder / "etsboot.txt").exists():
            missing.remove("any_build")
        else:
            raise pytest.UsageError(f"{folder} has neither factory.hex nor zephyr/zephyr.exe")
    here = Path(__file__).parent
    dropped = [i for i in items if here in i.path.parents and missing & set(i.fixturenames)]
    config.hook.pytest_deselected(items=dropped)
    items[:] = [item for item in items if item not in dropped]


@pytest.fixture(scope="session")
def any_build(pytestconfig):
    return Build(folder_of(pytestconfig))


@pytest.fixture(scope="session")
def build(any_build):
    """A build whose factory.hex is ready to take the updates that it signs."""
    if any_build.has("KEY_ON_DEVICE"):
        pytest.skip("the device has no key before its first boot: see test_own_key.py")
    return any_build


@pytest.fixture(scope="session")
def native_build(pytestconfig):
    return folder_of(pytestconfig)


@pytest.fixture(scope="session")
def board_in_renode(any_build, tmp_path_factory):
    build = any_build
    if not build.platform:
        pytest.skip(f"no model of {build.board.name}")
    if build.board.is_external("secondary") and not build.platform.external:
        pytest.skip(f"no model of the external flash of {build.board.name}")
    with Renode(build.board) as renode:
        yield RenodeDevice(renode, build, tmp_path_factory.mktemp("renode") / "port")


@pytest.fixture
def device(board_in_renode):
    """The board, fresh from the factory and about to boot."""
    board_in_renode.provision()
    yield board_in_renode
    print("\n".join(line for line in board_in_renode.log.splitlines() if ": " in line))


@pytest.fixture(scope="session")
def example(any_build):
    if not any_build.is_example:
        pytest.skip("needs the example application")


@pytest.fixture(scope="session")
def swapping(build):
    if not build.swaps:
        pytest.skip("overwrite-only mode has no trial")


@pytest.fixture(scope="session")
def idle_update(build, tmp_path_factory):
    """A few bytes of firmware that never confirm, under the version `build.later`."""
    path = tmp_path_factory.mktemp("idle") / "idle.bin"
    return build.sign(path, build.later, build.hanging_firmware())


@pytest.fixture(scope="session")
def update(build, tmp_path_factory):
    """The application again, under the version `build.later`."""
    return build.sign(tmp_path_factory.mktemp("update") / "update.bin", build.later)
