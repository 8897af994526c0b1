#include "port/host/nor.h"

#include <string.h>

#define UNREADABLE 0x80U
#define ERASE_COUNT_UNIT 512U

/* How far a torn operation got. Each is common on real chips, or a corner worth reaching. */
typedef enum {
    TEAR_NOTHING,
    TEAR_FEW_BITS,
    TEAR_HALF_THE_BITS,
    TEAR_MOST_BITS,
    TEAR_PREFIX,
    TEAR_EVERYTHING,
    TEAR_KINDS
} tear_kind;

typedef struct {
    tear_kind kind;
    size_t prefix;
} tear;

size_t ets_nor_attach(ets_nor *nor, ets_host_device *device)
{
    const size_t size = device->flash_size;
    const size_t units = size / device->geometry.write_size;

    nor->device = device;
    nor->flash = (uint8_t *)(device + 1);
    nor->wear = nor->flash + size;
    nor->erase_counts = (void *)(nor->wear + units);
    return sizeof *device + size + units + size / ERASE_COUNT_UNIT * sizeof *nor->erase_counts;
}

/* Knuth's 64-bit linear congruential generator: reproducible, and nothing more. */
uint32_t ets_nor_random(ets_nor *nor)
{
    nor->random = nor->random * 6364136223846793005ULL + 1442695040888963407ULL;
    return (uint32_t)(nor->random >> 32);
}

static tear choose_tear(ets_nor *nor, size_t size)
{
    const tear_kind kind = (tear_kind)(ets_nor_random(nor) % TEAR_KINDS);

    return (tear){kind, ets_nor_random(nor) % size};
}

/* The bits of byte `index` that the operation reached. */
static uint8_t reached(ets_nor *nor, const tear *how, size_t index)
{
    const uint32_t random = ets_nor_random(nor);
    const uint8_t rare = (uint8_t)(random >> 27 == 0 ? 1U << (random >> 8 & 7U) : 0);

    switch (how->kind) {
    case TEAR_NOTHING:
        return 0;
    case TEAR_FEW_BITS:
        return rare;
    case TEAR_HALF_THE_BITS:
        return (uint8_t)random;
    case TEAR_MOST_BITS:
        return (uint8_t)~rare;
    case TEAR_PREFIX:
        return index == how->prefix ? (uint8_t)random : index < how->prefix ? 0xff : 0;
    default:
        return 0xff;
    }
}

/* Moves a byte towards `target`. With ECC, one that is left half-way may spoil its unit. */
static void tear_byte(ets_nor *nor, const tear *how, uint32_t address, size_t index, uint8_t target)
{
    uint8_t *cell = &nor->flash[address + index];
    const uint8_t moved = (*cell ^ target) & reached(nor, how, index);

    *cell ^= moved;
    if (nor->device->ecc && *cell != target && how->kind != TEAR_NOTHING &&
        ets_nor_random(nor) % 2 == 0) {
        nor->wear[(address + index) / nor->device->geometry.write_size] |= UNREADABLE;
    }
}

ets_status ets_nor_read(const ets_nor *nor, uint32_t address, void *out, size_t size)
{
    const uint32_t unit = nor->device->geometry.write_size;

    if (nor->device->ecc && size != 0) {
        for (size_t i = address / unit; i <= (address + size - 1) / unit; i++) {
            if (nor->wear[i] & UNREADABLE) {
                return ETS_ERR_UNREADABLE;
            }
        }
    }
    memcpy(out, &nor->flash[address], size);
    return ETS_OK;
}

ets_status ets_nor_program(ets_nor *nor, uint32_t address, const uint8_t *data, size_t size,
                           bool torn)
{
    const uint32_t unit = nor->device->geometry.write_size;
    const bool erases_to_ones = nor->device->geometry.erased_value != 0;
    const tear how = choose_tear(nor, size);
    uint8_t *wear = &nor->wear[address / unit];

    for (size_t i = 0; i < size / unit; i++) {
        if (wear[i] >= nor->device->write_limit) {
            nor->device->counts.worn_writes++;
            return ETS_ERR_FLASH;
        }
        wear[i]++;
    }
    for (size_t i = 0; i < size; i++) {
        uint8_t *cell = &nor->flash[address + i];
        const uint8_t target = erases_to_ones ? *cell & data[i] : *cell | data[i];

        if (torn) {
            tear_byte(nor, &how, address, i, target);
        } else {
            *cell = target;
        }
    }
    return ETS_OK;
}

void ets_nor_erase(ets_nor *nor, uint32_t address, uint32_t size, bool torn)
{
    ets_host_device *device = nor->device;
    const uint32_t unit = device->geometry.write_size;
    const uint8_t erased = (uint8_t)device->geometry.erased_value;
    const tear how = choose_tear(nor, size);

    nor->erase_counts[address / ERASE_COUNT_UNIT]++;
    if (device->weak_bit / 8 - address < size) {
        device->weak_boots = 0;
    }
    /* However blank it looks, a half-erased sector takes no write until it is erased again. */
    memset(&nor->wear[address / unit], torn ? (int)device->write_limit : 0, size / unit);
    if (!torn) {
        memset(&nor->flash[address], erased, size);
        return;
    }
    for (size_t i = 0; i < size; i++) {
        if (nor->flash[address + i] != erased) {
            tear_byte(nor, &how, address, i, erased);
        }
    }
}

void ets_nor_weaken(ets_nor *nor, uint32_t address, size_t size)
{
    for (uint32_t at = address; at < address + size; at++) {
        const uint32_t programmed = nor->flash[at] ^ nor->device->geometry.erased_value;

        if (programmed != 0) {
            nor->device->weak_bit = 8 * at + (uint32_t)__builtin_ctz(programmed);
            nor->device->weak_boots = 2;
            return;
        }
    }
}

void ets_nor_age(ets_nor *nor)
{
    ets_host_device *device = nor->device;

    if (device->weak_boots != 0 && --device->weak_boots == 0) {
        nor->flash[device->weak_bit / 8] ^= (uint8_t)(1U << device->weak_bit % 8);
    }
}
