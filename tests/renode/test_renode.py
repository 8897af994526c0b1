"""The boards' binaries in Renode, as a check on our own emulator."""

import pytest

from etslab import renode
from sign_update.sim import application
from support.emulated import BuiltProduct, EmulatedDevice, boards_with
from support.long import long
from support.needs import require


class Probe:
    """Lets `application` write Renode's flash."""

    def __init__(self, machine):
        self.read, self.overwrite = machine.read, machine.write


@pytest.fixture(scope="module", autouse=True)
def _installed():
    require(renode.program(), "Renode: run tools/setup/renode.sh")


@pytest.mark.parametrize(
    "name", [name if name == "nrf52840dk" else long(name) for name in boards_with("renode.resc")]
)
def test_install_confirm_refuse_and_revert(name):
    product = BuiltProduct(name)
    board, image = product.board, product.image()
    with renode.Renode(board) as machine:

        def upload(package):
            application.upload(board, Probe(machine), package)
            machine.reset()

        # Pass over idle time, rather than keep pace with the clock on the wall.
        machine.command("emulation SetGlobalAdvanceImmediately true")
        machine.command('emulation SetGlobalQuantum "0.01"')
        machine.load(image)
        machine.expect("example: last update: none\n")
        executed = int(machine.command("cpu ExecutedInstructions"), 16)
        assert executed == EmulatedDevice(board, image).boot(run=True).instructions

        upload(product.release("2.0.0"))
        machine.expect("etsboot: installed 2.0.0+0")
        machine.expect("example: confirmed")
        machine.reset()
        machine.expect("example: last update: confirmed 2.0.0+0")

        upload(product.release("1.0.0"))
        machine.expect("example: last update: refused 1.0.0+0: rollback")

        # This image never confirms itself, and nothing but the watchdog resets the chip.
        hung = product.assemble("nop")
        upload(product.release("3.0.0", hung))
        machine.expect("etsboot: booting 3.0.0+0")
        assert machine.read(board.areas["primary"].address + 0x200, len(hung)) == hung
        machine.run_for(29)
        assert "reverted" not in machine.console
        machine.expect("etsboot: reverted 3.0.0+0: not-confirmed")
        machine.expect("example: running 2.0.0+0")
