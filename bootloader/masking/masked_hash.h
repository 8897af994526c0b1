/* SHA-3, SHAKE and TurboSHAKE of one block that starts with a 32-byte secret in Boolean shares. */
#ifndef ETS_MASKING_MASKED_HASH_H
#define ETS_MASKING_MASKED_HASH_H

#include "masking/gadgets.h"

#define ETS_SECRET_LANES 4U
#define ETS_DIGEST_LANES 8U
#define ETS_OUTPUT_LANES_MAX 16U

/* Up to 64 bytes: the XOR of the shares. */
typedef struct {
    ets_lane share[ETS_SHARES][ETS_DIGEST_LANES];
} ets_masked_bytes;

/* Where a masked value is: share i starts at lanes[i * stride]. */
typedef struct {
    ets_lane *lanes;
    size_t stride;
} ets_shares;

/* The part of `value` that starts at lane `first`. */
static inline ets_shares ets_shares_of(ets_masked_bytes *value, size_t first)
{
    return (ets_shares){(ets_lane *)value + first, ETS_DIGEST_LANES};
}

typedef struct {
    _Alignas(4) uint8_t rate;
    uint8_t domain; /* the suffix, with the first bit of the padding */
    uint8_t rounds;
    uint8_t lanes; /* of output: at most ETS_OUTPUT_LANES_MAX, and within the rate */
} ets_hash_function;

#define ETS_SHA3_256 ((ets_hash_function){136, 0x06, 24, ETS_DIGEST_LANES})
#define ETS_SHA3_512 ((ets_hash_function){72, 0x06, 24, ETS_DIGEST_LANES})
#define ETS_SHAKE256 ((ets_hash_function){136, 0x1f, 24, ETS_DIGEST_LANES})
#define ETS_TURBO_SHAKE256(domain, lanes) ((ets_hash_function){136, domain, 12, lanes})

/* out = function(secret || tail), where the two may overlap. The tail is not masked, and
 * 32 + `size` is less than the rate. */
void ets_masked_hash_to(ets_shares out, ets_shares secret, ets_hash_function function,
                        const uint8_t *tail, size_t size, ets_masks *masks);

/* The same in place, from the first 32 bytes of `value`. */
void ets_masked_hash(ets_masked_bytes *value, ets_hash_function function, const uint8_t *tail,
                     size_t size, ets_masks *masks);

/* Combines the shares of 32 bytes. */
void ets_unmask(uint8_t out[32], ets_shares value);

/* Eight bytes that are no secret, as a lane. */
ets_lane ets_lane_from(const uint8_t bytes[8]);

#endif
