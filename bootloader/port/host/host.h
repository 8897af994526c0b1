/* The host port: the core on a simulated NOR flash, for tests.
 *
 * A device is a file, mapped into memory: an ets_host_device, the flash, one byte of wear for each
 * write unit, and an erase count for each 512 bytes. etslab.host_device makes one and shares the
 * mapping, so it mirrors these structs. */
#ifndef ETS_PORT_HOST_H
#define ETS_PORT_HOST_H

#include <stdbool.h>
#include <stdint.h>

#include "ets/port.h"

/* Where in the identity area the record of ets_port_more_areas() is. */
#define ETS_HOST_AREA_RECORD (31U * 1024U)

typedef enum {
    ETS_HOST_ENTROPY_GOOD,
    ETS_HOST_ENTROPY_STUCK,
    ETS_HOST_ENTROPY_REPEATING,
    ETS_HOST_ENTROPY_ABSENT,
} ets_host_entropy;

/* What goes wrong during one run. Operations and reads count from 1, so 0 means never. */
typedef struct {
    uint32_t seed;   /* for tears and for entropy */
    uint32_t cut_at; /* the erase or program that a power cut tears */
    uint32_t fade;   /* 1: that program reads as whole in the next boot, and as torn ever after */
    uint32_t fail_at;
    uint32_t fail_count;    /* how many operations fail, each torn, from `fail_at` on */
    uint32_t fail_silently; /* 1: they report success */
    uint32_t read_fail_at;
    uint32_t read_fail_count;
    uint32_t change_offset; /* a byte of the secondary slot that reads inverted … */
    uint32_t change_at;     /* … from this read of it on … */
    uint32_t change_count;  /* … this many times */
    uint32_t entropy;       /* an ets_host_entropy */
} ets_host_troubles;

/* What one run did. */
typedef struct {
    uint32_t operations;
    uint32_t erases;
    uint32_t reads;
    uint32_t changing_reads; /* of the byte at `change_offset` */
    uint32_t key_reads;
    uint32_t worn_writes; /* programs refused by the write limit */
    uint32_t unfed;       /* accesses of more than a byte, with no feed of the watchdog before */
    uint32_t log_size;
    char log[1024];
} ets_host_counts;

typedef struct {
    ets_geometry geometry; /* addresses are offsets in the flash */
    uint32_t flash_size;
    uint32_t write_limit; /* programs of one unit between erases */
    uint32_t ecc;         /* 1: a torn unit may be unreadable until it is erased */
    uint32_t weak_boots;  /* until the weak bit fades; 0 if there is none */
    uint32_t weak_bit;
    ets_host_troubles troubles;
    ets_host_counts counts;
} ets_host_device;

/* Makes the device in this file the one that the ets_port_ functions use. NULL on failure. */
ets_host_device *ets_host_open(const char *path);

/* Runs `work` with fresh counts and the device's troubles. False if the power was cut. */
bool ets_host_run(void (*work)(void *context), void *context);

/* Time passes: call it before each boot. */
void ets_host_age(void);

/* The flash by address, with the run's troubles but none of the port's rules. */
const void *ets_host_flash(uint32_t address);
ets_status ets_host_program(uint32_t address, const void *data, size_t size);
ets_status ets_host_erase(uint32_t address, uint32_t size);

/* With ETS_STAGE0: runs stage 0 after a reset. Gives what comes next: "reset", "start" or "try". */
const char *ets_host_stage0(ets_status blame);

#endif
