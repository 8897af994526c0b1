/* The sponge. Between calls, `position` is below the rate while absorbing; while squeezing it may
 * equal the rate, so that no block is computed before it is asked for. */
#include "crypto/keccak.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "crypto/keccak_f1600.h"
#include "crypto/secure.h"

#define LANE ETS_KECCAK_LANE_SIZE

/* The domain bits with the first bit of the padding (FIPS 202, B.2). */
#define SHA3_SUFFIX 0x06U
#define SHAKE_SUFFIX 0x1fU

#define SHA3_512_RATE 72U

static size_t smaller(size_t a, size_t b)
{
    return a < b ? a : b;
}

static void init(ets_keccak *sponge, uint32_t rate)
{
    for (size_t i = 0; i < 25; i++) {
        sponge->state[i] = 0;
    }
    sponge->rate = rate;
    sponge->position = 0;
}

void ets_shake128_init(ets_keccak *sponge)
{
    init(sponge, ETS_SHAKE128_RATE);
}

void ets_shake256_init(ets_keccak *sponge)
{
    init(sponge, ETS_SHAKE256_RATE);
}

/* The bytes must lie within one lane. */
static void xor_bytes(ets_keccak *sponge, size_t position, const uint8_t *in, size_t size)
{
    uint8_t lane[LANE] = {0};
    memcpy(lane + position % LANE, in, size);
    ets_keccak_xor_lanes(sponge->state, position / LANE, lane, 1);
    ets_wipe(lane, sizeof lane);
}

static void read_bytes(const ets_keccak *sponge, size_t position, uint8_t *out, size_t size)
{
    uint8_t lane[LANE];
    ets_keccak_read_lanes(sponge->state, position / LANE, lane, 1);
    memcpy(out, lane + position % LANE, size);
    ets_wipe(lane, sizeof lane);
}

/* How much of `size` to take next: whole lanes up to the block's end, or else part of one lane. */
static size_t next_step(const ets_keccak *sponge, size_t size)
{
    const size_t offset = sponge->position % LANE;
    if (offset != 0 || size < LANE) {
        return smaller(size, LANE - offset);
    }
    return smaller(size - size % LANE, sponge->rate - sponge->position);
}

static void permute_if_full(ets_keccak *sponge)
{
    if (sponge->position == sponge->rate) {
        ets_keccak_permute(sponge->state, ETS_KECCAK_ROUNDS);
        sponge->position = 0;
    }
}

void ets_keccak_absorb(ets_keccak *sponge, const void *data, size_t size)
{
    const uint8_t *in = data;
    while (size > 0) {
        const size_t step = next_step(sponge, size);
        if (step < LANE) {
            xor_bytes(sponge, sponge->position, in, step);
        } else {
            ets_keccak_xor_lanes(sponge->state, sponge->position / LANE, in, step / LANE);
        }
        sponge->position += (uint32_t)step;
        in += step;
        size -= step;
        permute_if_full(sponge);
    }
}

static void finish(ets_keccak *sponge, uint8_t suffix)
{
    const uint8_t last_bit = 0x80;
    xor_bytes(sponge, sponge->position, &suffix, 1);
    xor_bytes(sponge, sponge->rate - 1, &last_bit, 1);
    sponge->position = sponge->rate;
}

void ets_shake_finish(ets_keccak *sponge)
{
    finish(sponge, SHAKE_SUFFIX);
}

void ets_keccak_squeeze(ets_keccak *sponge, void *out, size_t size)
{
    uint8_t *next = out;
    while (size > 0) {
        permute_if_full(sponge);
        const size_t step = next_step(sponge, size);
        if (step < LANE) {
            read_bytes(sponge, sponge->position, next, step);
        } else {
            ets_keccak_read_lanes(sponge->state, sponge->position / LANE, next, step / LANE);
        }
        sponge->position += (uint32_t)step;
        next += step;
        size -= step;
    }
}

void ets_sha3_256(uint8_t digest[32], const void *data, size_t size)
{
    ets_keccak sponge;
    init(&sponge, ETS_SHAKE256_RATE); /* both have a capacity of 512 bits */
    ets_keccak_absorb(&sponge, data, size);
    finish(&sponge, SHA3_SUFFIX);
    ets_keccak_squeeze(&sponge, digest, 32);
    ets_wipe(&sponge, sizeof sponge);
}

void ets_sha3_512(uint8_t digest[64], const void *data, size_t size)
{
    ets_keccak sponge;
    init(&sponge, SHA3_512_RATE);
    ets_keccak_absorb(&sponge, data, size);
    finish(&sponge, SHA3_SUFFIX);
    ets_keccak_squeeze(&sponge, digest, 64);
    ets_wipe(&sponge, sizeof sponge);
}
