"""The search for oracles in format 2 and in staging, with its controls.

Writes between boots are what any slot allows. Those during a boot stand for external flash.
"""

from dataclasses import replace

import pytest

from etslab.build import ROOT, build
from support.oracles import twins
from support.oracles.rigs import BOARD, EmulatedRig, HostRig
from support.oracles.scripts import FORMAT_2, HEADER, NEW, OLD, STAGED, Boot, Flip, Script, script
from support.oracles.twins import SCALE, accidents

SCRIPTS = 45
PIECE = 1024
DELTA = FORMAT_2["delta"]

each_setting = pytest.mark.parametrize("setting", FORMAT_2.values(), ids=FORMAT_2)


def script_of(setting, *boots):
    return Script(0, setting.body_sizes[0], (OLD, NEW), "random", False, boots, setting)


@each_setting
def test_errors_logs_and_flash_accesses_do_not_depend_on_the_firmware(setting):
    total = SCRIPTS * SCALE
    with HostRig(ROOT, setting) as rig:
        assert accidents(rig, (script(n, setting) for n in range(total))) <= 3 + total // 50


@each_setting
def test_the_scripts_reach_every_operation_and_the_staged_image(setting):
    with HostRig(ROOT, setting) as rig:
        boots = Boot(cut=setting.install), Boot(cut=setting.revert)
        events = twins.observe(rig, script_of(setting, *boots))[0]
    endings = [event for event in events if isinstance(event, tuple)]
    assert [ending[-1] for ending in endings] == ["booting 2.0.0", "booting 1.0.0"]
    assert all(f"e4:{base}+0" in events for base in setting.bases[STAGED:])


@pytest.mark.parametrize("filling", ["zeros", "erased"])
def test_a_spoiled_piece_does_not_tell_whether_it_was_padding(filling):
    """If what stands in for the piece were the same padding, that twin alone would install."""
    setting = FORMAT_2["full"]
    last_byte = Flip(setting.stride + HEADER + setting.body_sizes[0][NEW] - 1, b"\1")
    reverts = 0
    with HostRig(ROOT, setting) as rig:
        for cut in range(1, setting.install, 4):
            spoiling = replace(
                script_of(setting, Boot(cut=cut), Boot((last_byte,))), filling=filling
            )
            assert not twins.leaks(rig, spoiling), cut
            reverts += "reverted 2.0.0: bad-digest" in twins.observe(rig, spoiling)[0][-1]
    assert reverts


def test_control_a_decoder_that_is_given_changed_pieces_leaks():
    with HostRig(ROOT, DELTA, "credulous") as rig:
        assert any(twins.leaks(rig, script(n, DELTA)) for n in range(SCRIPTS))


@pytest.fixture(scope="module")
def folder():
    return build(".", "cortex-m4", board=BOARD)


@pytest.fixture(scope="module")
def emulated(folder):
    return EmulatedRig(folder)


@pytest.fixture(scope="module")
def staging_starts(emulated):
    """The moment of the first erase for the staged image."""
    events = twins.observe(emulated, script_of(DELTA, Boot()))[0]
    moments = [e[:3] for e in events if e[0] != "read" or (e[1] == "secondary" and e[3] > 1)]
    return 1 + moments.index(("erase", "secondary", DELTA.bases[STAGED]))


def spoiling(piece, moment):
    flip = Flip(DELTA.bases[NEW] + piece * PIECE + 40, b"\x10")
    return script_of(DELTA, Boot((flip,), moment))


@pytest.mark.parametrize("piece", [1, 2][:SCALE])
def test_a_piece_that_changes_stops_the_decoder_in_a_time_that_tells_nothing(
    emulated, staging_starts, piece
):
    first, second = twins.observe(emulated, spoiling(piece, staging_starts))
    assert "refused 2.0.0: bad-digest" in str(first[-1])
    assert first == second or not twins.leaks(emulated, spoiling(piece, staging_starts))


@pytest.mark.parametrize("name", ["full", "delta"])
def test_instruction_counts_do_not_depend_on_the_firmware(emulated, name):
    honest = script_of(FORMAT_2[name], Boot(), Boot())
    scripts = [honest, *(script(n, FORMAT_2[name]) for n in range(2 * SCALE - 2))]
    assert accidents(emulated, scripts) <= (len(scripts) + 1) // 2


def test_control_the_time_of_a_steered_decoder_is_not_excused(folder, staging_starts):
    class Steered(EmulatedRig):
        """The flip reaches the second piece in RAM, as it would with no check."""

        def _access(self, kind):
            if not self._events and self._boot.writes:
                self._hook(self._symbols["ets_keystream_apply"], self._flip)
            super()._access(kind)

        def _flip(self):
            _, _, offset, piece = self._arguments()
            if offset == PIECE:
                byte = self._machine.uc.mem_read(piece + 40, 1)[0]
                self._machine.uc.mem_write(piece + 40, bytes([byte ^ 0x10]))

    elsewhere = script_of(DELTA, Boot((Flip(0, b"\x10"),), staging_starts))
    first, second = twins.observe(Steered(folder), elsewhere)
    assert "bad-patch" in str(first[-1])
    assert first != second
