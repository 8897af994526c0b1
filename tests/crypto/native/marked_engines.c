/* Engines as a port would supply them, but each only leaves a mark that a test can recognise. */
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include "crypto/aes.h"
#include "crypto/engine.h"

void ets_sha256_blocks(uint32_t state[8], const uint8_t *data, size_t count)
{
    (void)data;
    (void)count;
    memset(state, 'H', 8 * sizeof *state);
}

void ets_aes_init(ets_aes *aes, const uint8_t key[32])
{
    (void)aes;
    (void)key;
}

/* Gives the counter's last byte, as an engine that knows nothing of carries would count it. */
void ets_aes_ctr_blocks(const ets_aes *aes, const uint8_t counter[16], uint8_t *data, size_t count)
{
    (void)aes;
    for (size_t i = 0; i < count; i++) {
        const size_t last = counter[15] + i;
        memset(data + 16 * i, last < 256 ? (int)last : '!', 16);
    }
}

void ets_aes_decrypt_block(const ets_aes *aes, uint8_t block[16])
{
    (void)aes;
    memset(block, 0xa6, 16);
}
