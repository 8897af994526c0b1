/* What format 2 does to a key that stays in shares, besides hashing it. */
#ifndef ETS_MASKING_MASKED_KEY_H
#define ETS_MASKING_MASKED_KEY_H

#include <stdbool.h>

#include "masking/masked_hash.h"

/* Gives a 32-byte key new shares. Do so before each use, or their loads could be averaged. */
void ets_masked_refresh(ets_shares key, ets_masks *masks);

/* XORs 32 public bytes into a key. */
void ets_masked_xor(ets_shares key, const uint8_t bytes[32], ets_masks *masks);

/* Do the first 8 bytes of `value` equal `bytes`? Only the answer is unmasked. */
bool ets_masked_equal(ets_shares value, const uint8_t bytes[8], ets_masks *masks);

#endif
