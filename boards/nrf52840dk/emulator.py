"""The nRF52840 for `sign-update simulate`: NVMC, ACL, QSPI, RNG, UART0, WDT, UICR, RAM power."""

from sign_update.sim.chip import Chip, Surroundings
from sign_update.sim.nrf_qspi import Qspi
from sign_update.sim.stop import Halt, Stop

UICR = range(0x1000_1000, 0x1000_2000)

RESETREAS = 0x4000_0400
BY_WATCHDOG, BY_SOFTWARE = 2, 4

RAM_POWER = range(0x4000_0900, 0x4000_0990)
POWER, POWERSET, POWERCLR = 0, 4, 8  # each block's registers, with a bit for each section
RAM_BLOCKS = [
    *(range(0x2000_0000 + 0x2000 * n, 0x2000_2000 + 0x2000 * n, 0x1000) for n in range(8)),
    range(0x2001_0000, 0x2004_0000, 0x8000),
]
"""Where each section of each block starts."""

UART_STARTTX = 0x4000_2008
UART_STOPTX = 0x4000_200C
UART_TXDRDY = 0x4000_211C
UART_ENABLE = 0x4000_2500
UART_TXD = 0x4000_251C

RNG_START = 0x4000_D000
RNG_STOP = 0x4000_D004
RNG_VALRDY = 0x4000_D100
RNG_VALUE = 0x4000_D508

WDT = range(0x4001_0000, 0x4001_1000)
WDT_START = 0x4001_0000
WDT_RUNSTATUS = 0x4001_0400
WDT_CRV = 0x4001_0504
WDT_RREN = 0x4001_0508
WDT_RR = range(0x4001_0600, 0x4001_0620, 4)
WDT_RELOAD = 0x6E52_4635

NVMC_READY = (0x4001_E400, 0x4001_E408)
NVMC_CONFIG = 0x4001_E504
NVMC_ERASEPAGE = 0x4001_E508
NVMC_OTHER_ERASES = range(0x4001_E50C, 0x4001_E51C)
WRITING, ERASING = 1, 2
PAGE = 4096
WRITE_SECONDS, ERASE_SECONDS = 41e-6, 85e-3

ACL = range(0x4001_E800, 0x4001_E880)
NO_WRITE, NO_READ = 2, 4

QSPI = range(0x4002_9000, 0x4002_A000)


class Model(Chip):
    WINDOWS = (range(0x1000_0000, UICR.stop), range(0x4000_0000, 0x6000_0000))
    OPTION_AREA = UICR
    WRITES_PER_UNIT = 2
    CLOCK_HZ = 64_000_000

    def __init__(self, machine: Surroundings) -> None:
        super().__init__(machine)
        self.registers = {WDT_CRV: 0xFFFF_FFFF, WDT_RREN: 1} | dict.fromkeys(
            RAM_POWER[::16], 0xFFFF
        )
        self.locks: list[tuple[range, int]] = []
        self.reloaded = 0
        self.transmitting = self.generating = False
        self.qspi = Qspi(machine) if machine.flash.external else None

    def reset(self) -> None:
        # The watchdog, the RAM's power and the reasons of earlier resets outlive a soft reset.
        self.registers = {
            at: value for at, value in self.registers.items() if at in WDT or at in RAM_POWER
        } | {RESETREAS: self.read(RESETREAS) | BY_SOFTWARE}
        self.locks = []
        self.transmitting = self.generating = False
        if self.qspi:
            self.qspi.reset()

    def note_watchdog_reset(self) -> None:
        self.registers[RESETREAS] = BY_WATCHDOG

    def read(self, address: int) -> int:
        if address in NVMC_READY:
            return 1
        if self.qspi and address in QSPI:
            return self.qspi.read(address - QSPI.start)
        if address == WDT_RUNSTATUS:
            return int(self.watchdog_period is not None)
        if address in UICR:
            return int.from_bytes(self.machine.options.read(address, 4), "little")
        if address == RNG_VALRDY and self.generating and not super().read(RNG_VALRDY):
            self._generate()
        return super().read(address)

    def write(self, address: int, value: int) -> None:
        if self.qspi and address in QSPI:
            self.qspi.write(address - QSPI.start, value)
        elif address == NVMC_ERASEPAGE:
            self._erase(value)
        elif address in NVMC_OTHER_ERASES or address in UICR:
            raise Halt(Stop.VIOLATION, f"the write to {address:#x} is not modelled")
        elif address in ACL:
            self._set_acl(address, value)
        elif address == RESETREAS:
            super().write(address, self.read(address) & ~value)
        elif address in RAM_POWER:
            self._switch_ram(address, value)
        elif address in WDT:
            self._write_watchdog(address, value)
        elif address in (UART_STARTTX, UART_STOPTX):
            self.transmitting = address == UART_STARTTX
        elif address in (RNG_START, RNG_STOP):
            self.generating = address == RNG_START
        elif address == UART_TXD:
            if self.transmitting and self.read(UART_ENABLE) == 4:
                self.machine.transmit(value & 0xFF)
                super().write(UART_TXDRDY, 1)
        else:
            super().write(address, value)

    def store(self, address: int, size: int, value: int) -> None:
        if size != 4 or address % 4:
            raise Halt(Stop.FAULT, f"flash takes whole words only, at {address:#x}")
        self._require(WRITING, address)
        self.flash_seconds += WRITE_SECONDS
        self.machine.flash.program(address, value)

    def may_read(self, address: int) -> bool:
        return not self._barred(address, NO_READ)

    def unpowered_ram(self) -> list[range]:
        return [
            range(start, start + block.step)
            for register, block in zip(RAM_POWER[::16], RAM_BLOCKS, strict=True)
            for section, start in enumerate(block)
            if not self.read(register) >> section & 1
        ]

    def _switch_ram(self, address: int, value: int) -> None:
        register, action = address & ~0xF, address & 0xF
        old = self.read(register)
        results = {POWER: value, POWERSET: old | value, POWERCLR: old & ~value}
        super().write(register, results.get(action, old))

    def _erase(self, address: int) -> None:
        flash = self.machine.flash
        if address % PAGE or address not in flash.board.flash:
            raise Halt(Stop.VIOLATION, f"no page starts at {address:#x}")
        self._require(ERASING, address)
        self.flash_seconds += ERASE_SECONDS
        flash.erase(flash.sector_at(address))

    def _require(self, mode: int, address: int) -> None:
        if self.locks and self._barred(address, NO_WRITE):
            raise Halt(Stop.FAULT, f"write to locked flash at {address:#x}")
        if self.registers.get(NVMC_CONFIG) != mode:
            raise Halt(Stop.VIOLATION, f"NVMC.CONFIG does not allow changing {address:#x}")

    def _barred(self, address: int, access: int) -> bool:
        return any(address in span and bars & access for span, bars in self.locks)

    def _set_acl(self, address: int, value: int) -> None:
        if self.read(address):
            return  # each register takes one value between resets
        super().write(address, value)
        regions = [[self.read(base + offset) for offset in (0, 4, 8)] for base in ACL[::16]]
        self.locks = [
            (range(start, start + size), bars)
            for start, size, bars in regions
            if size and start % PAGE == size % PAGE == 0
        ]

    def _generate(self) -> None:
        if byte := self.machine.draw_entropy(1):
            self.registers |= {RNG_VALUE: byte[0], RNG_VALRDY: 1}

    def _write_watchdog(self, address: int, value: int) -> None:
        if self.watchdog_period is None:
            super().write(address, value)
            if address == WDT_START:
                self.start_watchdog((self.read(WDT_CRV) + 1) / 32768)
        elif address in WDT_RR and value == WDT_RELOAD:
            self.reloaded |= 1 << WDT_RR.index(address) & self.read(WDT_RREN)
            if self.reloaded == self.read(WDT_RREN):
                self.reloaded = 0
                self.feed_watchdog()
