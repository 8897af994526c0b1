/* The two modes, around the engine's block functions. */
#include "crypto/aes.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "crypto/engine.h"
#include "crypto/secure.h"
#include "ets/status.h"

#define BLOCK ETS_AES_BLOCK_SIZE

static void add_to_counter(uint8_t counter[BLOCK], const uint8_t iv[BLOCK], uint32_t blocks)
{
    uint32_t carry = blocks; /* below 2^28 */
    for (size_t i = BLOCK; i-- > 0; carry >>= 8) {
        carry += iv[i];
        counter[i] = (uint8_t)carry;
    }
}

void ets_aes_ctr(const ets_aes *aes, const uint8_t iv[16], uint32_t position, uint8_t *data,
                 size_t size)
{
    while (size > 0) {
        uint8_t counter[BLOCK];
        add_to_counter(counter, iv, position / BLOCK);

        const size_t offset = position % BLOCK;
        size_t step = size - size % BLOCK;
        if (offset == 0 && step > 0) {
            const size_t before_carry = (256U - counter[BLOCK - 1]) * BLOCK;
            step = step < before_carry ? step : before_carry;
            ets_aes_ctr_blocks(aes, counter, data, step / BLOCK);
        } else {
            uint8_t block[BLOCK] = {0};
            step = size < BLOCK - offset ? size : BLOCK - offset;
            memcpy(block + offset, data, step);
            ets_aes_ctr_blocks(aes, counter, block, 1);
            memcpy(data, block + offset, step);
            ets_wipe(block, sizeof block);
        }
        position += (uint32_t)step;
        data += step;
        size -= step;
    }
}

/* RFC 3394, section 2.2.2, for four 8-byte parts: six passes, so 24 steps. */
ets_status ets_aes_unwrap(uint8_t key[32], const uint8_t wrapping_key[32],
                          const uint8_t wrapped[40])
{
    static const uint8_t expected[8] = {0xa6, 0xa6, 0xa6, 0xa6, 0xa6, 0xa6, 0xa6, 0xa6};
    ets_aes aes;
    uint8_t block[BLOCK]; /* the check value, then the part in hand */

    ets_aes_init(&aes, wrapping_key);
    memcpy(block, wrapped, 8);
    memcpy(key, wrapped + 8, 32);
    for (size_t step = 24; step > 0; step--) {
        uint8_t *part = key + 8 * ((step - 1) % 4);
        block[7] ^= (uint8_t)step;
        memcpy(block + 8, part, 8);
        ets_aes_decrypt_block(&aes, block);
        memcpy(part, block + 8, 8);
    }

    const ets_status status = ets_equal(block, expected, 8) ? ETS_OK : ETS_ERR_UNWRAP;
    if (status != ETS_OK) {
        ets_wipe(key, 32);
    }
    ets_wipe(block, sizeof block);
    ets_wipe(&aes, sizeof aes);
    return status;
}
