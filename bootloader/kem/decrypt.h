/* ML-KEM's decapsulation without its re-encryption, on shares from end to end. */
#ifndef ETS_KEM_DECRYPT_H
#define ETS_KEM_DECRYPT_H

#include "kem/ciphertext.h"
#include "kem/key.h"
#include "masking/masked_hash.h"

/* G(K-PKE.Decrypt(dk, c) || H(ek)), whose first 32 bytes are ML-KEM's shared secret. */
void ets_decrypt_and_g(ets_masked_bytes *secret, const ets_key *key,
                       const uint8_t ciphertext[ETS_PKE_CIPHERTEXT_SIZE], ets_masks *masks);

/* For key generation: the inner product of `s` and `c->u` in the NTT domain, below 2 q. */
void ets_inner_product(uint32_t w[ETS_COEFFICIENTS], const ets_key_share *s,
                       const ets_ciphertext *c, ets_masks *masks);

#endif
