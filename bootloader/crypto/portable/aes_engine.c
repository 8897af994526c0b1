/* The AES engine on mbedTLS. An ets_aes holds just the key. The calls fail only for a wrong key
 * size or mode, and both are constants here. */
#include "crypto/glue/mbedtls_prelude.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <mbedtls/aes.h>

#include "crypto/aes.h"
#include "crypto/engine.h"
#include "crypto/secure.h"

#define BLOCK ETS_AES_BLOCK_SIZE

void ets_aes_init(ets_aes *aes, const uint8_t key[32])
{
    memcpy(aes->words, key, 32);
}

void ets_aes_ctr_blocks(const ets_aes *aes, const uint8_t counter[BLOCK], uint8_t *data,
                        size_t count)
{
    mbedtls_aes_context context;
    uint8_t next[BLOCK];
    uint8_t keystream[BLOCK];

    mbedtls_aes_init(&context);
    (void)mbedtls_aes_setkey_enc(&context, (const uint8_t *)aes->words, 256);
    memcpy(next, counter, BLOCK);
    for (; count > 0; count--, next[BLOCK - 1]++) {
        (void)mbedtls_aes_crypt_ecb(&context, MBEDTLS_AES_ENCRYPT, next, keystream);
        for (size_t i = 0; i < BLOCK; i++) {
            *data++ ^= keystream[i];
        }
    }
    ets_wipe(keystream, sizeof keystream);
    mbedtls_aes_free(&context);
}

void ets_aes_decrypt_block(const ets_aes *aes, uint8_t block[BLOCK])
{
    mbedtls_aes_context context;
    mbedtls_aes_init(&context);
    (void)mbedtls_aes_setkey_dec(&context, (const uint8_t *)aes->words, 256);
    (void)mbedtls_aes_crypt_ecb(&context, MBEDTLS_AES_DECRYPT, block, block);
    mbedtls_aes_free(&context);
}
