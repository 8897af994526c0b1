/* Signature verification, for the algorithms in ETS_SIGNATURES. All inputs are public. */
#ifndef ETS_CRYPTO_SIGNATURE_H
#define ETS_CRYPTO_SIGNATURE_H

#include <stddef.h>
#include <stdint.h>

#include "ets/status.h"

typedef struct {
    int32_t alg;
    const uint8_t *raw;
    size_t raw_size;
    const uint8_t *prepared; /* the key as expanded at provisioning; 4-byte aligned */
    size_t prepared_size;    /* 0 if it was not */
} ets_public_key;

/* ETS_OK or ETS_ERR_SIGNATURE, which also answers a wrong size and an algorithm not built in. */
ETS_MUST_CHECK ets_status ets_signature_verify(const ets_public_key *key, const uint8_t *message,
                                               size_t message_size, const uint8_t *signature,
                                               size_t signature_size);

/* The size of a raw public key; 0 for an algorithm that is not built in. */
size_t ets_signature_key_size(int32_t alg);

#endif
