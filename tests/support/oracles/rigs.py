"""Devices that run a script, and give all that an outsider could see of it as a list of events."""

import functools
import re
import sys
from dataclasses import replace

from unicorn import UC_HOOK_BLOCK, arm_const

from etslab.build import build
from etslab.cortex_m import Symbols
from etslab.host_device import Flash, HostDevice
from etslab.product import CLASS, VENDOR
from sign_update import api
from sign_update.areas.build_record import AREAS
from sign_update.sim import application
from sign_update.sim.machine import Machine
from sign_update.sim.session import power_up
from support.oracles.scripts import FORMAT_1, NEW, OLD, SECTOR, Boot
from support.oracles.twins import product

BOARD = "nrf52840dk"


def _meddle(slot, boot, packages, guesses):
    slot = bytearray(slot)
    for write in boot.writes:
        write.apply(slot, packages, guesses)
    return bytes(slot)


def _ending(status, log):
    """Without build numbers, which differ from draw to draw."""
    return status, *(re.sub(r"\+\d+", "", line) for line in log)


class HostRig(HostDevice):
    """The core of the repository at `tree`, on the host. It shows accesses, errors and the log."""

    def __init__(self, tree, setting=FORMAT_1, program="host-device"):
        options = {"signature": "ml-dsa-65", "shares": 2, "checkout": str(tree)}
        program = build("tests/oracles/native", "host", **options) / program
        flash = Flash(sector=SECTOR, slot=6 * SECTOR, bank=2 * SECTOR)
        if setting != FORMAT_1:
            flash = replace(flash, secondary_sector=setting.stride, secondary_slot=10 * SECTOR)
        super().__init__(product(), product().factory(), flash, program=program)
        self.erase("primary")
        self._blank = self.snapshot()

    def _call(self, command, troubles, target=0):
        """Speaks to native/watch.c."""
        pause = troubles.pop("pause", 0).to_bytes(4, sys.byteorder)
        run = super()._call(command + pause, troubles, target)
        *self._accesses, status = run.status.split(",")
        return run._replace(status=status)

    def run(self, script, packages, guesses):
        self.restore(self._blank)
        self.write("primary", 0, packages[OLD].data)
        self.upload(packages[NEW].data, permanent=script.permanent)
        events = []
        for boot in script.boots:
            troubles = {"seed": script.number, "cut_at": boot.cut}
            if boot.confirm:
                self.confirm()
            if boot.moment:
                run = self.boot(pause=boot.moment, **troubles)
                events += self._accesses
            if not boot.moment or run.status == "paused":
                self.write("secondary", 0, _meddle(self.read("secondary"), boot, packages, guesses))
                run = self.boot(**troubles)
                events += self._accesses
            events.append(_ending(run.status, run.log))
        return events


class EmulatedRig:
    """The firmware that was built in `folder`, under Unicorn. Its events have times too.

    Times are instructions since the event before, less those of verifying a signature, which vary
    with the signature and the digest. They are left out only if the outsider has seen both, byte
    for byte. So nothing that was decrypted is excused.

    From the start of a patch to its end, they are less those of the same twin's honest install, for
    as long as the accesses are those of that install.
    """

    def __init__(self, folder):
        self._board = api.load_board(BOARD)
        self._bootloader = api.load_bootloader(folder / "bootloader.hex", self._board)
        self._symbols = Symbols(folder / "bootloader.elf").addresses
        self._slot = self._board.areas["secondary"]
        self._honest = {}

    def run(self, script, packages, guesses):
        events = self.run_raw(script, packages, guesses)
        spans = self._decoding
        if spans and (key := packages[NEW].manifest.image_digest) not in self._honest:
            honest = self.run_raw(replace(script, number=0, boots=(Boot(),)), packages, guesses)
            self._honest[key] = honest[slice(*self._decoding[0])]
        for start, _ in spans:
            for at, expected in enumerate(self._honest[key], start):
                if at == len(events) or events[at][:-1] != expected[:-1]:
                    break
                events[at] = (*expected[:-1], events[at][-1] - expected[-1])
        return events

    def run_raw(self, script, packages, guesses):
        """With the decoder's time left in."""
        keys = product()
        names = {"vid": VENDOR, "cid": CLASS, "device_key": keys.device_key}
        policy = keys.identity.policy
        image = api.provision(self._board, self._bootloader, policy, packages[OLD], **names)
        self._machine = machine = Machine(self._board, image, seed=script.number)
        self._events, self._clock, self._returns, self._verifying_since = [], 0, set(), None
        self._public = [package.tlv_area for package in packages]
        for kind in ("read", "program", "erase"):
            self._hook(self._symbols[f"ets_port_{kind}"], functools.partial(self._access, kind))
        self._hook(self._symbols["ets_signature_verify"], self._enter_verifier)
        self._decoding = spans = []  # of events
        if "ets_patch_open" in self._symbols:
            self._hook(
                self._symbols["ets_patch_open"], lambda: spans.append([len(self._events), 0])
            )
            self._hook(self._symbols["ets_patch_finish"], self._end_decoding)

        def meddle():
            slot = machine.flash.read(self._slot.address, self._slot.size)
            self._public.append(_meddle(slot, self._boot, packages, guesses))
            machine.flash.overwrite(self._slot.address, self._public[-1])

        self._meddle = meddle
        update = packages[NEW].data
        application.upload(self._board, machine.flash, update, permanent=script.permanent)
        for self._boot in script.boots:
            self._moments = self._operations = 0
            if self._boot.confirm:
                application.confirm(self._board, machine.flash)
            if not self._boot.moment:
                meddle()
            machine.reset(power=True)
            report = power_up(machine)
            self._record(*_ending(report.outcome, report.log))
        return self._events

    def _end_decoding(self):
        self._decoding[-1][1] = len(self._events) + 1

    def _hook(self, address, action):
        at, uc = address & ~1, self._machine.uc
        uc.hook_add(UC_HOOK_BLOCK, lambda *_: action(), None, at, at)
        uc.ctl_remove_cache(at, at + 2)

    def _arguments(self):
        return [self._machine.uc.reg_read(arm_const.UC_ARM_REG_R0 + n) for n in range(4)]

    def _record(self, *event):
        now = self._machine.instructions
        self._events.append((*event, now - self._clock))
        self._clock = now

    def _access(self, kind):
        area, offset, _, size = self._arguments()
        size *= kind != "erase"
        self._record(kind, AREAS[area], offset, size)
        if kind != "read" or (AREAS[area] == "secondary" and size > 1):
            self._moments += 1
            if self._moments == self._boot.moment:
                self._meddle()
        if kind != "read":
            self._operations += 1
            if self._operations == self._boot.cut:
                flash = self._machine.flash
                flash.cut_at = flash.operations + 1 + size // self._board.write_size // 2

    def _enter_verifier(self):
        read, registers = self._machine.uc.mem_read, self._machine.registers
        _, message, message_size, signature = self._arguments()
        signature_size = int.from_bytes(read(registers["sp"], 4), "little")
        inputs = read(message + message_size - 32, 32), read(signature, signature_size)
        if all(any(data in seen for seen in self._public) for data in inputs):
            self._verifying_since = self._machine.instructions
        if registers["lr"] not in self._returns:
            self._returns.add(registers["lr"])
            self._hook(registers["lr"], self._leave_verifier)

    def _leave_verifier(self):
        if self._verifying_since is not None:
            self._clock += self._machine.instructions - self._verifying_since
            self._verifying_since = None
