/* An nRF52840 that can repeat one boot a million times, each with another fault.
 *
 * All of its state is one array of 32-bit cells: the registers, the peripherals, RAM and flash. So
 * a snapshot is a copy of some pages, and a function call is wholly described by the cells that it
 * reads and those that it writes. etslab/faults/emulator.py repeats the layouts of this file. */
#ifndef FAULTS_MACHINE_H
#define FAULTS_MACHINE_H

#include <stdbool.h>
#include <stdint.h>

#define INLINE static inline __attribute__((always_inline))

#define PAGE 1024U /* cells: a sector of flash */
#define WHOLE 0xffffffffU
#define RAM_ADDRESS 0x20000000U
#define RAM_SIZE 0x40000U
#define FLASH_SIZE 0x100000U

/* Where things lie among the cells. */
enum {
    SP = 13,
    LR,
    PC, /* as a destination only; the CPU keeps its own in `machine.pc` */
    NEGATIVE,
    ZERO,
    CARRY,
    OVERFLOW,
    NIL,  /* always 0 */
    SINK, /* takes the result of a comparison */
    PRIMASK,
    BASEPRI,
    CONTROL,
    OTHER_SP, /* whichever of MSP and PSP is not in use */
    REGISTERS = 32,

    ENTROPY_SEED = REGISTERS,
    KEY_WATCHED, /* the next load from the key area stops the run */
    CONSOLE_SIZE,
    WATCHDOG_RUNS,
    LATE_SEED, /* is added to ENTROPY_SEED once a boot has read the key */
    VOLATILE,  /* from here to CONSOLE, a reset clears the cells */
    ENTROPY_DRAWN = VOLATILE,
    KEY_USED,
    GENERATING,
    TRANSMITTING,
    MPU_REGIONS, /* eight pairs of base and attributes */

    SYSTEM = PAGE,
    GPIO = SYSTEM + PAGE,
    PERIPHERALS = GPIO + PAGE,
    CONSOLE = PERIPHERALS + 48 * PAGE, /* a character to a cell */
    PROGRAMMED = CONSOLE + PAGE,       /* for each sector, whether it was written since an erase */
    OPTIONS = PROGRAMMED + PAGE,       /* FICR and UICR */
    RAM = OPTIONS + 2 * PAGE,
    FLASH = RAM + RAM_SIZE / 4,
    CELLS = FLASH + FLASH_SIZE / 4,
};

typedef enum {
    PAUSED, /* at the time that was asked for */
    JUMPED,
    IDLE,
    RESET,
    CRASHED,
    HUNG,
    DESTROYED, /* the bootloader's own code was erased or written */
    CUT,       /* at `machine.cut_at` */
    /* After these, the run can go on. */
    KEY_READ,
    ERASED,    /* a sector that had been written, and `machine.erased` has what it held */
    REWRITTEN, /* a word of `machine.outside`, and `machine.erased` has both of its values */
} stop;

/* A decoded instruction. etslab/faults/thumb.py says what the fields mean to each kind. */
typedef struct {
    uint8_t kind, size, d, n, m, a, shift, amount, width, options, condition, unused;
    uint32_t immediate;
} operation;

typedef struct {
    uint32_t start, size;
} span;

typedef struct {
    uint32_t pc;
    uint32_t it;          /* the state of an IT block, as in the EPSR */
    uint64_t time;        /* instructions, counting those whose condition failed */
    uint64_t interpreted; /* of all runs so far, those that no remembered call stood in for */
    uint32_t stop;
    uint32_t exact;  /* no call is remembered or replayed */
    uint32_t cut_at; /* erasing the sector at this address ends the run */
    uint32_t erased_at;
    span code, key, primary;
    span outside;                /* where an outsider sees each write */
    void (*decode)(uint32_t pc); /* fills in the operation at `pc` */
    operation *operations;       /* one for each halfword of `code` */
    struct calls *calls;
    uint32_t recording; /* how many open calls are being recorded */
    uint32_t erased[PAGE];
    uint32_t cell[CELLS];
    uint32_t saved[CELLS];
    uint8_t dirty[CELLS / PAGE];   /* pages that may differ from `saved` */
    uint8_t changed[CELLS / PAGE]; /* pages that were dirty at some save */
} machine;

/* For Python. */
uint64_t machine_size(void);
bool machine_open(machine *m);
void machine_close(machine *m);
void machine_save(machine *m);
void machine_restore(machine *m);
void machine_reset(machine *m, bool by_software);
stop machine_run(machine *m, uint64_t until);
bool machine_key_locked(machine *m);

/* cpu.c: how an instruction went on. */
typedef enum {
    PASSED_OVER, /* its condition failed */
    WENT_ON,
    CALLED,
    WENT_INDIRECTLY, /* as a return does */
} flow;

flow cpu_step(machine *m);

/* chip.c: any access but an aligned one to RAM, or an aligned load from ordinary flash. */
uint32_t chip_load(machine *m, uint32_t address, unsigned size);
void chip_store(machine *m, uint32_t address, unsigned size, uint32_t value);
bool chip_may_execute(machine *m, uint32_t address);

/* calls.c. While it records, it must be asked for room every so many instructions. */
#define RECORDED_BURST 64U
struct calls *calls_new(void);
bool calls_have_room(const machine *m, uint32_t accesses);
void calls_enter(machine *m, uint64_t until);
void calls_leave(machine *m);
void calls_read(machine *m, uint32_t cell, uint32_t mask);
void calls_write(machine *m, uint32_t cell, uint32_t mask);
void calls_push(machine *m, uint32_t cell, unsigned r);
void calls_pop(machine *m, uint32_t cell, unsigned r);

INLINE bool within(span area, uint32_t address)
{
    return address - area.start < area.size;
}

INLINE void halt(machine *m, stop why)
{
    if (m->stop == PAUSED || m->stop >= KEY_READ) {
        m->stop = why;
    }
}

/* Every access to a cell goes through these two. `mask` selects whole bytes. */
INLINE uint32_t peek(machine *m, uint32_t cell, uint32_t mask)
{
    if (m->recording) {
        calls_read(m, cell, mask);
    }
    return m->cell[cell] & mask;
}

INLINE void poke(machine *m, uint32_t cell, uint32_t mask, uint32_t value)
{
    if (m->recording) {
        calls_write(m, cell, mask);
    }
    m->cell[cell] = (m->cell[cell] & ~mask) | (value & mask);
    m->dirty[cell / PAGE] = 1;
}

INLINE uint32_t mask_of(uint32_t address, unsigned size)
{
    return WHOLE >> (32 - 8 * size) << 8 * (address % 4);
}

INLINE uint64_t mix(uint64_t a, uint64_t b)
{
    a = (a ^ a >> 29 ^ b * 0x9e3779b97f4a7c15U) * 0xd6e8feb86659fd93U;
    a = (a ^ a >> 32) * 0xd6e8feb86659fd93U;
    return a ^ a >> 32;
}

#endif
