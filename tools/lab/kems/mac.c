#include "mac.h"

#include <stdlib.h>

#include <mbedtls/cmac.h>
#include <mbedtls/gcm.h>
#include <monocypher.h>
#include <sp800-185.h>

#define KEY_SIZE 32U
#define KEY_BITS 256U

/* mbedTLS fails here only when the heap is full, where PQClean exits too. */
static void require(int result)
{
    if (result != 0) {
        exit(EXIT_FAILURE);
    }
}

void lab_poly1305(uint8_t *tag, size_t tag_size, const uint8_t key[32], const uint8_t *message,
                  size_t size)
{
    (void)tag_size;
    crypto_poly1305(tag, message, size, key);
}

void lab_gmac(uint8_t *tag, size_t tag_size, const uint8_t key[32], const uint8_t *message,
              size_t size)
{
    static const uint8_t nonce[12] = {0};
    mbedtls_gcm_context gcm;
    mbedtls_gcm_init(&gcm);
    require(mbedtls_gcm_setkey(&gcm, MBEDTLS_CIPHER_ID_AES, key, KEY_BITS));
    require(mbedtls_gcm_crypt_and_tag(&gcm, MBEDTLS_GCM_ENCRYPT, 0, nonce, sizeof nonce, message,
                                      size, NULL, NULL, tag_size, tag));
    mbedtls_gcm_free(&gcm);
}

void lab_cmac(uint8_t *tag, size_t tag_size, const uint8_t key[32], const uint8_t *message,
              size_t size)
{
    (void)tag_size;
    const mbedtls_cipher_info_t *aes = mbedtls_cipher_info_from_type(MBEDTLS_CIPHER_AES_256_ECB);
    require(mbedtls_cipher_cmac(aes, key, KEY_BITS, message, size, tag));
}

void lab_kmac256(uint8_t *tag, size_t tag_size, const uint8_t key[32], const uint8_t *message,
                 size_t size)
{
    /* The key fills one block: left_encode(rate) || left_encode(256) || key || zeros. */
    static const uint8_t key_head[] = {1, SHAKE256_RATE, 2, KEY_BITS >> 8U, KEY_BITS & 0xffU};
    static const uint8_t key_padding[SHAKE256_RATE - sizeof key_head - KEY_SIZE] = {0};

    /* right_encode(bits), which has no leading zero. */
    const size_t bits = 8U * tag_size;
    const uint8_t width = bits > 0xffU ? 2 : 1;
    const uint8_t tail[] = {(uint8_t)(bits >> 8U), (uint8_t)bits, width};

    shake256incctx sponge;
    cshake256_inc_init(&sponge, (const uint8_t *)"KMAC", 4, NULL, 0);
    cshake256_inc_absorb(&sponge, key_head, sizeof key_head);
    cshake256_inc_absorb(&sponge, key, KEY_SIZE);
    cshake256_inc_absorb(&sponge, key_padding, sizeof key_padding);
    cshake256_inc_absorb(&sponge, message, size);
    cshake256_inc_absorb(&sponge, tail + 2 - width, width + 1U);
    cshake256_inc_finalize(&sponge);
    cshake256_inc_squeeze(tag, tag_size, &sponge);
    cshake256_inc_ctx_release(&sponge);
}
