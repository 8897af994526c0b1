/* EtS and its alternatives on one K-PKE, for measurement (docs/other-kems.md).
 *
 * Not for products: nothing is masked, keys are not validated, the libraries beneath use the heap
 * and leave secrets on the stack, and some of the schemes are unsafe by design. Every function is
 * deterministic, so the host and the Cortex-M4 give the same bytes. */
#ifndef LAB_KEMS_H
#define LAB_KEMS_H

#include <stdbool.h>
#include <stdint.h>

#define LAB_SEED_SIZE 64U
#define LAB_SHARED_SIZE 32U

/* One scheme at one size. etslab.kems reads the five sizes, which are in bytes. */
typedef struct {
    uint32_t public_size;
    uint32_t secret_size;
    uint32_t ciphertext_size;    /* with its tag or signature */
    uint32_t signer_public_size; /* 0 unless the scheme is signed, as is the next */
    uint32_t signer_secret_size;
    const struct lab_scheme *scheme;
    const struct lab_pke *pke;
} lab_kem;

/* The schemes' names, from index 0 until NULL. */
const char *lab_scheme_name(uint32_t index);

/* False unless `name` is a scheme's and `level` is 512, 768 or 1024. */
bool lab_select(lab_kem *kem, const char *name, uint32_t level);

void lab_keygen(const lab_kem *kem, uint8_t *public_key, uint8_t *secret_key,
                const uint8_t seed[LAB_SEED_SIZE]);

/* The signer's keys are NULL unless the scheme is signed. Signing is not reentrant. */
void lab_encaps(const lab_kem *kem, uint8_t *ciphertext, uint8_t shared[LAB_SHARED_SIZE],
                const uint8_t *public_key, const uint8_t seed[LAB_SEED_SIZE],
                const uint8_t *signer_secret);

/* Every scheme rejects implicitly: a bad ciphertext gives an unrelated `shared`. */
void lab_decaps(const lab_kem *kem, uint8_t shared[LAB_SHARED_SIZE], const uint8_t *ciphertext,
                const uint8_t *secret_key, const uint8_t *signer_public);

/* For signed schemes only. The check is the part of lab_decaps that sees no secret. */
void lab_signer_keygen(const lab_kem *kem, uint8_t *signer_public, uint8_t *signer_secret,
                       const uint8_t seed[LAB_SEED_SIZE]);
bool lab_signer_check(const lab_kem *kem, const uint8_t *ciphertext, const uint8_t *signer_public);

#endif
