/* ML-KEM on its own. */
#include "kem/decrypt.h"
#include "kem/scheme.h"

const size_t ets_scheme_ciphertext_size = ETS_PKE_CIPHERTEXT_SIZE;

void ets_scheme_decapsulate(ets_masked_bytes *secret, const ets_key *key, const uint8_t *ciphertext,
                            ets_masks *masks)
{
    ets_decrypt_and_g(secret, key, ciphertext, masks);
}
