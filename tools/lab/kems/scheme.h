/* What a scheme provides. Each transform of K-PKE is one file, which defines its variants. */
#ifndef LAB_SCHEME_H
#define LAB_SCHEME_H

#include "kems.h"
#include "pke.h"

typedef struct lab_scheme {
    const char *name;
    /* The sizes start as ML-KEM's; this corrects them. NULL if they are right. */
    void (*resize)(lab_kem *kem);
    void (*keygen)(const lab_kem *kem, uint8_t *public_key, uint8_t *secret_key,
                   const uint8_t *seed);
    void (*encaps)(const lab_kem *kem, uint8_t *ciphertext, uint8_t *shared,
                   const uint8_t *public_key, const uint8_t *seed, const uint8_t *signer_secret);
    void (*decaps)(const lab_kem *kem, uint8_t *shared, const uint8_t *ciphertext,
                   const uint8_t *secret_key, const uint8_t *signer_public);
    union {
        bool rejects_early;
        bool hashes_ciphertext;
        const struct lab_mac *mac;
        const struct lab_signature *signature;
    } variant;
} lab_scheme;

extern const lab_scheme lab_ml_kem;
extern const lab_scheme lab_round_3;
extern const lab_scheme lab_prefix_hash[2];
extern const lab_scheme lab_ml_kem_plus[4];
extern const lab_scheme lab_x_wing[2];
extern const lab_scheme lab_ets[5];

/* ML-KEM's key generation from d || z, which most of the schemes share. */
void lab_ml_kem_keygen(const lab_kem *kem, uint8_t *public_key, uint8_t *secret_key,
                       const uint8_t *seed);

#endif
