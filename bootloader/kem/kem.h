/* EtS decapsulation: the only code that sees the device key. */
#ifndef ETS_KEM_KEM_H
#define ETS_KEM_KEM_H

#include <stddef.h>
#include <stdint.h>

#include "ets/status.h"
#include "gate/token.h"
#include "masking/masked_hash.h"

/* Format 1's SHAKE256(ss || SHA3-256(c), 64). Secret: the caller wipes it. */
typedef struct {
    uint8_t k[32];
    uint8_t backup_secret[32];
} ets_kem_secrets;

/* Decrypts with no re-encryption, which is safe only for a ciphertext that the gate has passed.
 * It reads no byte of the key if the token does not vouch for `ciphertext` (ETS_ERR_FAULT), or
 * without entropy (ETS_ERR_ENTROPY). ETS_ERR_KEY or ETS_ERR_KEY_TOO_NEW: the key area is not one
 * for this build. The key area is hidden again when it returns. */
ETS_MUST_CHECK ets_status ets_kem_decapsulate(ets_kem_secrets *out, const ets_token *token,
                                              const uint8_t *ciphertext, size_t size);

/* The same, but `out` is function(ss || SHA3-256(c)), and stays in shares. It also seeds `masks`.
 * The caller wipes both. */
ETS_MUST_CHECK ets_status ets_kem_decapsulate_masked(ets_masked_bytes *out,
                                                     ets_hash_function function,
                                                     const ets_token *token,
                                                     const uint8_t *ciphertext, size_t size,
                                                     ets_masks *masks);

#endif
