#include "payload/keystream.h"

#include <string.h>

#include "crypto/keccak_f1600.h"

#define RATE ETS_SHAKE256_RATE
#define RATE_LANES (RATE / ETS_KECCAK_LANE_SIZE)

/* Absorbs the chunk's key, which is the only input that it ever meets. */
static void start_chunk(ets_keystream *stream, uint32_t chunk)
{
    const uint32_t group = chunk / ETS_CHUNK_KEYS;
    uint8_t *const input = (uint8_t *)stream->chunk.block;

    ets_keystream_rest(stream);
    if (stream->groups != group + 1) {
        ets_vault_derive(stream->vault, stream->chunk_keys, stream->key, stream->number, group);
        stream->groups = group + 1;
    }
    ets_vault_chunk_key(input, stream->vault, stream->chunk_keys, chunk);
    input[32] = 0x1f;
    input[RATE - 1] = 0x80;
    ets_keccak_xor_lanes(stream->chunk.state, 0, input, RATE_LANES);
}

/* Makes `block` the one that holds byte `offset`. Returns where that block starts. */
static uint32_t seek(ets_keystream *stream, uint32_t offset)
{
    const uint32_t chunk_start = offset - offset % ETS_CHUNK_SIZE;
    const uint32_t block_start = offset - offset % ETS_CHUNK_SIZE % RATE;
    uint32_t made = stream->chunk.made;

    if (made == block_start + RATE) {
        return block_start;
    }
    /* A chunk's last block overhangs the next chunk, but not by a whole block. */
    if (made < chunk_start + RATE || made > block_start) {
        start_chunk(stream, offset / ETS_CHUNK_SIZE);
        made = chunk_start;
    }
    for (; made <= block_start; made += RATE) {
        ets_keccak_permute(stream->chunk.state, ETS_TURBO_ROUNDS);
    }
    ets_keccak_read_lanes(stream->chunk.state, 0, (uint8_t *)stream->chunk.block, RATE_LANES);
    stream->chunk.made = made;
    return block_start;
}

/* With `change` this XORs, and adds up what was there. Without, it subtracts what the XOR would
 * give. The signs differ, so that a fault which swaps the two shows in the sum. */
static uint32_t mix(uint8_t *data, const uint8_t *key, uint32_t size, bool change)
{
    const uint8_t *const end = data + size;
    uint32_t sum = 0;

    for (; end - data >= 4; data += 4, key += 4) {
        uint32_t word;
        uint32_t mixed;

        memcpy(&word, data, 4);
        memcpy(&mixed, key, 4);
        mixed ^= word;
        if (change) {
            memcpy(data, &mixed, 4);
        }
        sum += change ? word : 0U - mixed;
    }
    for (; data < end; data++, key++) {
        const uint32_t mixed = *data ^ *key;

        sum += change ? *data : 0U - mixed;
        if (change) {
            *data = (uint8_t)mixed;
        }
    }
    return sum;
}

static uint32_t run(ets_keystream *stream, const ets_shape *shape, uint32_t offset, uint8_t *data,
                    uint32_t size, bool change)
{
    const uint32_t end = ets_min(offset + size, ets_body_end(shape));
    uint32_t sum = 0;

    for (uint32_t from = ets_max(offset, shape->header); from < end;) {
        const uint32_t block = seek(stream, from);
        const uint32_t to =
            ets_min(end, ets_min(block + RATE, ets_round_up(from + 1, ETS_CHUNK_SIZE)));

        sum += mix(&data[from - offset], (const uint8_t *)stream->chunk.block + (from - block),
                   to - from, change);
        from = to;
    }
    return sum;
}

uint32_t ets_keystream_apply(ets_keystream *stream, const ets_shape *shape, uint32_t offset,
                             uint8_t *data, uint32_t size)
{
    return run(stream, shape, offset, data, size, true);
}

uint32_t ets_keystream_peek(ets_keystream *stream, const ets_shape *shape, uint32_t offset,
                            uint8_t *data, uint32_t size)
{
    return 0U - run(stream, shape, offset, data, size, false);
}
