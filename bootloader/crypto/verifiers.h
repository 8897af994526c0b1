/* One verifier for each family of signatures. signature.c has checked `key->alg`, and that the raw
 * key and the signature have that algorithm's sizes. */
#ifndef ETS_CRYPTO_VERIFIERS_H
#define ETS_CRYPTO_VERIFIERS_H

#include <stddef.h>
#include <stdint.h>

#include "crypto/signature.h"
#include "ets/status.h"

typedef ets_status ets_verifier(const ets_public_key *key, const uint8_t *message,
                                size_t message_size, const uint8_t *signature,
                                size_t signature_size);

ets_verifier ets_ml_dsa_verify;
ets_verifier ets_falcon_verify;
ets_verifier ets_ecdsa_p256_verify;
ets_verifier ets_ed25519_verify;

/* Packages have an empty context, but NIST's vectors do not. */
ETS_MUST_CHECK ets_status ets_ml_dsa_verify_in_context(const ets_public_key *key,
                                                       const uint8_t *context, uint8_t context_size,
                                                       const uint8_t *message, size_t message_size,
                                                       const uint8_t *signature,
                                                       size_t signature_size);

#endif
