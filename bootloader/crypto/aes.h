/* AES-256: counter mode (RFC 9459) and key unwrap (RFC 3394). */
#ifndef ETS_CRYPTO_AES_H
#define ETS_CRYPTO_AES_H

#include <stddef.h>
#include <stdint.h>

#include "ets/status.h"

/* Secret: the caller wipes it. */
typedef struct {
    uint32_t words[60]; /* the key, in the form that the engine wants: see engine.h */
} ets_aes;

void ets_aes_init(ets_aes *aes, const uint8_t key[32]);

/* XORs `data` with the keystream from its byte `position` on. The counter block starts at `iv` and
 * counts as one 128-bit big-endian number. Any position, size and alignment will do. */
void ets_aes_ctr(const ets_aes *aes, const uint8_t iv[16], uint32_t position, uint8_t *data,
                 size_t size);

/* Gives ETS_ERR_UNWRAP, and a zeroed `key`, if the integrity check fails. */
ETS_MUST_CHECK ets_status ets_aes_unwrap(uint8_t key[32], const uint8_t wrapping_key[32],
                                         const uint8_t wrapped[40]);

#endif
