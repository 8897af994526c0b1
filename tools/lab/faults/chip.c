/* The nRF52840's bus and peripherals, and the MPU. A register without behaviour keeps what was
 * written. Unlike boards/nrf52840dk/emulator.py, this does not enforce the rules of flash: as on
 * the chip, a word that is written twice holds the AND of the two values. */
#include <string.h>

#include "machine.h"

#define CODE_RAM_ADDRESS 0x00800000U /* the same RAM, one address bit from the flash */
#define OPTIONS_ADDRESS 0x10000000U
#define PERIPHERALS_ADDRESS 0x40000000U
#define GPIO_ADDRESS 0x50000000U
#define SYSTEM_ADDRESS 0xe000e000U

#define PERIPHERAL(offset) (PERIPHERALS + (offset) / 4)
#define SYSTEM_REGISTER(offset) (SYSTEM + (offset) / 4)
enum {
    LFCLKSTAT = PERIPHERAL(0x418),
    UART_STARTTX = PERIPHERAL(0x2008),
    UART_STOPTX = PERIPHERAL(0x200c),
    UART_TXDRDY = PERIPHERAL(0x211c),
    UART_ENABLE = PERIPHERAL(0x2500),
    UART_TXD = PERIPHERAL(0x251c),
    RNG_START = PERIPHERAL(0xd000),
    RNG_STOP = PERIPHERAL(0xd004),
    RNG_VALRDY = PERIPHERAL(0xd100),
    RNG_VALUE = PERIPHERAL(0xd508),
    WDT_START = PERIPHERAL(0x10000),
    WDT_RUNSTATUS = PERIPHERAL(0x10400),
    NVMC_READY = PERIPHERAL(0x1e400),
    NVMC_READYNEXT = PERIPHERAL(0x1e408),
    NVMC_CONFIG = PERIPHERAL(0x1e504),
    NVMC_ERASEPAGE = PERIPHERAL(0x1e508),
    NVMC_ERASEALL = PERIPHERAL(0x1e50c),
    ACL = PERIPHERAL(0x1e800),
    ACL_END = PERIPHERAL(0x1e880),
    GPIO_IN = GPIO + 0x510 / 4,
    AIRCR = SYSTEM_REGISTER(0xd0c),
    MPU_TYPE = SYSTEM_REGISTER(0xd90),
    MPU_CTRL = SYSTEM_REGISTER(0xd94),
    MPU_RNR = SYSTEM_REGISTER(0xd98),
    MPU_RBAR = SYSTEM_REGISTER(0xd9c),
    MPU_RASR = SYSTEM_REGISTER(0xda0),
};
enum {
    WRITING = 1,
    ERASING = 2,
    NO_WRITE = 2,
    NO_READ = 4,
    UART_ENABLED = 4,
    REGIONS = 8,
    UNMAPPED = 0,
};

static uint32_t get(machine *m, uint32_t cell)
{
    return peek(m, cell, WHOLE);
}

static void set(machine *m, uint32_t cell, uint32_t value)
{
    poke(m, cell, WHOLE, value);
}

/* Locks */

static bool acl_bars(machine *m, uint32_t address, uint32_t access)
{
    for (uint32_t region = ACL; region < ACL_END; region += 4) {
        if (get(m, region + 2) & access) {
            const span area = {get(m, region), get(m, region + 1)};
            if ((area.start | area.size) % (4 * PAGE) == 0 && within(area, address)) {
                return true;
            }
        }
    }
    return false;
}

/* The attributes of the highest region that holds `address`. Code is taken to be privileged, and
 * the default memory map to apply outside the regions. */
static uint32_t mpu_attributes(machine *m, uint32_t address)
{
    for (uint32_t region = get(m, MPU_CTRL) & 1 ? REGIONS : 0; region-- > 0;) {
        const uint32_t attributes = get(m, MPU_REGIONS + 2 * region + 1);
        const unsigned bits = (attributes >> 1 & 31) + 1;
        if (attributes & 1 && (uint64_t)(address ^ get(m, MPU_REGIONS + 2 * region)) >> bits == 0 &&
            (bits < 8 || !(attributes >> (8 + (address >> (bits - 3) & 7)) & 1))) {
            return attributes;
        }
    }
    return 3U << 24;
}

static unsigned mpu_permission(machine *m, uint32_t address)
{
    return mpu_attributes(m, address) >> 24 & 7;
}

bool machine_key_locked(machine *m)
{
    for (uint32_t offset = 0; offset < m->key.size; offset += 4 * PAGE) {
        if (!acl_bars(m, m->key.start + offset, NO_READ)) {
            return false;
        }
    }
    return true;
}

/* Flash */

static bool may_change(machine *m, uint32_t address, uint32_t mode)
{
    if (get(m, NVMC_CONFIG) != mode || address >= FLASH_SIZE) {
        return false;
    }
    if (acl_bars(m, address, NO_WRITE)) {
        halt(m, CRASHED);
    } else if (within(m->code, address)) {
        halt(m, DESTROYED);
    }
    return m->stop == PAUSED || m->stop >= KEY_READ;
}

static void program(machine *m, uint32_t address, unsigned size, uint32_t value)
{
    const unsigned permission = mpu_permission(m, address);
    if (size != 4 || permission == 0 || permission > 3) {
        halt(m, CRASHED);
    } else if (may_change(m, address, WRITING)) {
        const uint32_t before = get(m, FLASH + address / 4);
        if (before != WHOLE && before != value && within(m->outside, address)) {
            m->erased_at = address;
            m->erased[0] = before;
            m->erased[1] = value;
            halt(m, REWRITTEN);
        }
        set(m, FLASH + address / 4, before & value);
        set(m, PROGRAMMED + address / 4 / PAGE, !within(m->primary, address));
    }
}

static void erase(machine *m, uint32_t address)
{
    if (!may_change(m, address, ERASING)) {
        return;
    }
    const uint32_t sector = address / 4 / PAGE;
    if (get(m, PROGRAMMED + sector)) {
        m->erased_at = 4 * PAGE * sector;
        memcpy(m->erased, &m->cell[FLASH + PAGE * sector], sizeof m->erased);
        set(m, PROGRAMMED + sector, 0);
        halt(m, ERASED);
    }
    for (uint32_t i = 0; i < PAGE; i++) {
        set(m, FLASH + PAGE * sector + i, WHOLE);
    }
    if (address == m->cut_at) {
        halt(m, CUT);
    }
}

static void check_key_load(machine *m, uint32_t address)
{
    if (mpu_permission(m, address) == 0 || acl_bars(m, address, NO_READ)) {
        halt(m, CRASHED);
        return;
    }
    set(m, KEY_USED, 1);
    if (get(m, KEY_WATCHED)) {
        set(m, KEY_WATCHED, 0);
        halt(m, KEY_READ);
    }
}

/* Peripherals */

static uint32_t read_register(machine *m, uint32_t cell)
{
    switch (cell) {
    case NVMC_READY:
    case NVMC_READYNEXT:
        return 1;
    case LFCLKSTAT:
        return 0x10001; /* running, from the crystal */
    case GPIO_IN:
        return WHOLE; /* no button is pressed */
    case WDT_RUNSTATUS:
        return get(m, WATCHDOG_RUNS);
    case MPU_TYPE:
        return REGIONS << 8;
    case MPU_RBAR:
        return get(m, MPU_REGIONS + 2 * get(m, MPU_RNR)) | get(m, MPU_RNR);
    case MPU_RASR:
        return get(m, MPU_REGIONS + 2 * get(m, MPU_RNR) + 1);
    case RNG_VALRDY:
        if (get(m, GENERATING) && !get(m, RNG_VALRDY)) {
            set(m, ENTROPY_DRAWN, get(m, ENTROPY_DRAWN) + 1);
            const uint32_t seed = get(m, ENTROPY_SEED) + (get(m, KEY_USED) ? get(m, LATE_SEED) : 0);
            set(m, RNG_VALUE, mix(seed, get(m, ENTROPY_DRAWN)) & 0xff);
            set(m, RNG_VALRDY, 1);
        }
        return get(m, cell);
    default:
        return get(m, cell);
    }
}

static void transmit(machine *m, uint32_t value)
{
    if (!get(m, TRANSMITTING) || get(m, UART_ENABLE) != UART_ENABLED) {
        return;
    }
    const uint32_t size = get(m, CONSOLE_SIZE);
    if (size == PAGE) {
        halt(m, HUNG);
        return;
    }
    set(m, CONSOLE + size, value & 0xff);
    set(m, CONSOLE_SIZE, size + 1);
    set(m, UART_TXDRDY, 1);
}

static void write_register(machine *m, uint32_t cell, uint32_t value)
{
    switch (cell) {
    case UART_STARTTX:
    case UART_STOPTX:
        set(m, TRANSMITTING, cell == UART_STARTTX);
        break;
    case UART_TXD:
        transmit(m, value);
        break;
    case RNG_START:
    case RNG_STOP:
        set(m, GENERATING, cell == RNG_START);
        break;
    case WDT_START:
        set(m, WATCHDOG_RUNS, 1);
        break;
    case NVMC_ERASEPAGE:
        erase(m, value);
        break;
    case NVMC_ERASEALL:
        (void)may_change(m, m->code.start, ERASING);
        break;
    case AIRCR:
        if (value >> 16 == 0x05fa && value & 4) {
            halt(m, RESET);
        }
        break;
    case MPU_RNR:
        set(m, cell, value % REGIONS);
        break;
    case MPU_RBAR:
        if (value & 0x10) {
            set(m, MPU_RNR, value % REGIONS);
        }
        set(m, MPU_REGIONS + 2 * get(m, MPU_RNR), value & ~31U);
        break;
    case MPU_RASR:
        set(m, MPU_REGIONS + 2 * get(m, MPU_RNR) + 1, value);
        break;
    default:
        /* A register of the ACL takes one value between resets. */
        if (cell < ACL || cell >= ACL_END || get(m, cell) == 0) {
            set(m, cell, value);
        }
    }
}

/* The bus */

static uint32_t cell_at(uint32_t address)
{
    static const struct {
        span area;
        uint32_t first;
    } map[] = {
        {{PERIPHERALS_ADDRESS, 4 * (CONSOLE - PERIPHERALS)}, PERIPHERALS},
        {{0, FLASH_SIZE}, FLASH},
        {{RAM_ADDRESS, RAM_SIZE}, RAM},
        {{CODE_RAM_ADDRESS, RAM_SIZE}, RAM},
        {{OPTIONS_ADDRESS, 4 * (RAM - OPTIONS)}, OPTIONS},
        {{GPIO_ADDRESS, 4 * PAGE}, GPIO},
        {{SYSTEM_ADDRESS, 4 * PAGE}, SYSTEM},
    };
    for (unsigned i = 0; i < sizeof map / sizeof map[0]; i++) {
        if (within(map[i].area, address)) {
            return map[i].first + (address - map[i].area.start) / 4;
        }
    }
    return UNMAPPED;
}

/* Where no peripheral is, in the peripherals' part of the map, loads give 0 and stores are lost. */
static void miss(machine *m, uint32_t address)
{
    if (address >> 29 != PERIPHERALS_ADDRESS >> 29 && address >> 20 != SYSTEM_ADDRESS >> 20) {
        halt(m, CRASHED);
    }
}

static uint32_t load_in_word(machine *m, uint32_t address, unsigned size)
{
    const uint32_t cell = cell_at(address);
    const uint32_t mask = mask_of(address, size);
    if (cell == UNMAPPED) {
        miss(m, address);
        return 0;
    }
    if (within(m->key, address)) {
        check_key_load(m, address);
    }
    if (m->stop == CRASHED) {
        return 0;
    }
    const uint32_t word = cell < CONSOLE ? read_register(m, cell) & mask : peek(m, cell, mask);
    return word >> 8 * (address % 4);
}

uint32_t chip_load(machine *m, uint32_t address, unsigned size)
{
    const unsigned room = 4 - address % 4;
    if (size <= room) {
        return load_in_word(m, address, size);
    }
    const uint32_t low = load_in_word(m, address, room);
    return low | load_in_word(m, address + room, size - room) << 8 * room;
}

static void store_in_word(machine *m, uint32_t address, unsigned size, uint32_t value)
{
    const uint32_t cell = cell_at(address);
    if (cell == UNMAPPED) {
        miss(m, address);
    } else if (cell >= FLASH) {
        program(m, address, size, value);
    } else if (cell >= RAM) {
        poke(m, cell, mask_of(address, size), value << 8 * (address % 4));
    } else if (cell >= OPTIONS) {
        halt(m, CRASHED);
    } else {
        write_register(m, cell, value);
    }
}

void chip_store(machine *m, uint32_t address, unsigned size, uint32_t value)
{
    const unsigned room = 4 - address % 4;
    store_in_word(m, address, size < room ? size : room, value);
    if (size > room) {
        store_in_word(m, address + room, size - room, value >> 8 * room);
    }
}

bool chip_may_execute(machine *m, uint32_t address)
{
    return cell_at(address) >= RAM && mpu_permission(m, address) != 0 &&
           !(mpu_attributes(m, address) >> 28 & 1);
}
