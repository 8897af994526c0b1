/* The download in a target's secondary slot. Offsets count from the package's first byte, and
 * `size` is the whole package's, at most ets_update_limit_of().
 *
 * Progress is stored nowhere. A download erases its room first and fills it in order, so it ends at
 * the last block that is not blank. */
#ifndef ETS_PULL_SLOT_H
#define ETS_PULL_SLOT_H

#include "ets/pull.h"

/* A multiple of every write size, and a divisor of every sector size. */
#define ETS_SLOT_BLOCK 256U

uint32_t ets_slot_sector_size(uint32_t target);

bool ets_slot_begins(uint32_t target, const uint8_t header[ETS_PULL_HEADER_SIZE]);

/* Finds where to go on with the package that has this header. False if the slot holds another.
 *
 * The last block that was written may be torn, so `offset` is one block before it. Comparing that
 * whole block with the server's shows whether the release is still the one that we began. */
bool ets_slot_find_resume(uint32_t target, const uint8_t header[ETS_PULL_HEADER_SIZE],
                          uint32_t size, uint32_t *offset);

/* Erases from the sector that holds `offset` to the package's end, and the trailer. */
ETS_MUST_CHECK ets_status ets_slot_erase(uint32_t target, uint32_t offset, uint32_t size);

/* Erases the package's header, so that the next download starts from 0. */
ETS_MUST_CHECK ets_status ets_slot_discard(uint32_t target);

/* Stores `used` bytes of a 4-byte aligned block, which it pads. Words that are there already are
 * not written again. ETS_ERR_DIGEST if the flash holds something else, or takes no write. */
ETS_MUST_CHECK ets_status ets_slot_store(uint32_t target, uint32_t offset,
                                         uint8_t block[ETS_SLOT_BLOCK], uint32_t used);

#endif
