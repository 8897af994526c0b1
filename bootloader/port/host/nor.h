/* The flash cells of a host device. Addresses are offsets in the flash. */
#ifndef ETS_PORT_HOST_NOR_H
#define ETS_PORT_HOST_NOR_H

#include "port/host/host.h"

typedef struct {
    ets_host_device *device;
    uint8_t *flash;
    uint8_t *wear; /* for each unit: its writes since an erase, and whether it is unreadable */
    uint32_t *erase_counts;
    uint64_t random;
} ets_nor;

/* The size of a device's file. */
size_t ets_nor_attach(ets_nor *nor, ets_host_device *device);

uint32_t ets_nor_random(ets_nor *nor);

ets_status ets_nor_read(const ets_nor *nor, uint32_t address, void *out, size_t size);

/* A torn operation changes any subset of the bits that it should have. */
ets_status ets_nor_program(ets_nor *nor, uint32_t address, const uint8_t *data, size_t size,
                           bool torn);
void ets_nor_erase(ets_nor *nor, uint32_t address, uint32_t size, bool torn);

/* Marks a programmed bit in this range as weak; and lets it fade when its time has come. */
void ets_nor_weaken(ets_nor *nor, uint32_t address, size_t size);
void ets_nor_age(ets_nor *nor);

#endif
