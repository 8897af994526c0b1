#include "kems.h"

#include <stddef.h>
#include <string.h>

#include "pke.h"
#include "scheme.h"

static const lab_scheme *const schemes[] = {
    &lab_ml_kem,         &lab_round_3,        &lab_prefix_hash[0], &lab_prefix_hash[1],
    &lab_ml_kem_plus[0], &lab_ml_kem_plus[1], &lab_ml_kem_plus[2], &lab_ml_kem_plus[3],
    &lab_x_wing[0],      &lab_x_wing[1],      &lab_ets[0],         &lab_ets[1],
    &lab_ets[2],         &lab_ets[3],         &lab_ets[4],
};
#define SCHEME_COUNT (sizeof schemes / sizeof schemes[0])

const char *lab_scheme_name(uint32_t index)
{
    return index < SCHEME_COUNT ? schemes[index]->name : NULL;
}

bool lab_select(lab_kem *kem, const char *name, uint32_t level)
{
    const lab_pke *pke = lab_pke_at(level);
    for (size_t i = 0; pke != NULL && i < SCHEME_COUNT; i++) {
        if (strcmp(schemes[i]->name, name) == 0) {
            *kem = (lab_kem){
                .public_size = pke->public_size,
                .secret_size = lab_dk_size(pke),
                .ciphertext_size = pke->ciphertext_size,
                .scheme = schemes[i],
                .pke = pke,
            };
            if (schemes[i]->resize != NULL) {
                schemes[i]->resize(kem);
            }
            return true;
        }
    }
    return false;
}

void lab_keygen(const lab_kem *kem, uint8_t *public_key, uint8_t *secret_key,
                const uint8_t seed[LAB_SEED_SIZE])
{
    kem->scheme->keygen(kem, public_key, secret_key, seed);
}

void lab_encaps(const lab_kem *kem, uint8_t *ciphertext, uint8_t shared[LAB_SHARED_SIZE],
                const uint8_t *public_key, const uint8_t seed[LAB_SEED_SIZE],
                const uint8_t *signer_secret)
{
    kem->scheme->encaps(kem, ciphertext, shared, public_key, seed, signer_secret);
}

void lab_decaps(const lab_kem *kem, uint8_t shared[LAB_SHARED_SIZE], const uint8_t *ciphertext,
                const uint8_t *secret_key, const uint8_t *signer_public)
{
    kem->scheme->decaps(kem, shared, ciphertext, secret_key, signer_public);
}
