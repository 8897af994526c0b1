/* PQClean's signatures, with their randomness drawn from a seed. */
#ifndef LAB_SIGNATURE_H
#define LAB_SIGNATURE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef struct lab_signature {
    uint32_t public_size;
    uint32_t secret_size;
    uint32_t size;
    int (*keygen)(uint8_t *public_key, uint8_t *secret_key);
    int (*sign)(uint8_t *signature, size_t *signature_size, const uint8_t *message, size_t size,
                const uint8_t *secret_key);
    int (*verify)(const uint8_t *signature, size_t signature_size, const uint8_t *message,
                  size_t size, const uint8_t *public_key);
} lab_signature;

extern const lab_signature lab_ml_dsa_44;
extern const lab_signature lab_ml_dsa_65;
extern const lab_signature lab_ml_dsa_87;
extern const lab_signature lab_falcon_512; /* both in the padded form, as in packages */
extern const lab_signature lab_falcon_1024;

/* Not reentrant: PQClean takes its randomness from a function with no context. */
void lab_signature_keygen(const lab_signature *algorithm, uint8_t *public_key, uint8_t *secret_key,
                          const uint8_t seed[32]);
void lab_signature_sign(const lab_signature *algorithm, uint8_t *signature, const uint8_t *message,
                        size_t size, const uint8_t *secret_key, const uint8_t seed[32]);

#endif
