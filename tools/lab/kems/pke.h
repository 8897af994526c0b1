/* PQClean's K-PKE, and the ML-KEM built on it (FIPS 203), with the size chosen at run time. */
#ifndef LAB_PKE_H
#define LAB_PKE_H

#include <stddef.h>
#include <stdint.h>

#define LAB_WORD 32U /* bytes in a message, a hash, a seed or a set of coins */
#define LAB_PKE_MAX_CIPHERTEXT 1568U

typedef struct lab_pke {
    uint32_t level;
    uint32_t public_size;
    uint32_t secret_size;
    uint32_t ciphertext_size;

    void (*keygen)(uint8_t *ek, uint8_t *secret, const uint8_t *d);
    void (*encrypt)(uint8_t *c, const uint8_t *m, const uint8_t *ek, const uint8_t *coins);
    void (*decrypt)(uint8_t *m, const uint8_t *c, const uint8_t *secret);

    /* ML-KEM. These always return 0. */
    int (*kem_keygen)(uint8_t *ek, uint8_t *dk, const uint8_t *d_and_z);
    int (*kem_encaps)(uint8_t *c, uint8_t *shared, const uint8_t *ek, const uint8_t *m);
    int (*kem_decaps)(uint8_t *shared, const uint8_t *c, const uint8_t *dk);

    /* In constant time. `differ` gives 0 or 1, and `copy_if` takes the same. */
    int (*differ)(const uint8_t *a, const uint8_t *b, size_t size);
    void (*copy_if)(uint8_t *to, const uint8_t *from, size_t size, uint8_t condition);
} lab_pke;

/* NULL unless `level` is 512, 768 or 1024. */
const lab_pke *lab_pke_at(uint32_t level);

/* ML-KEM's decapsulation key is K-PKE's secret || ek || H(ek) || z. */
static inline uint32_t lab_dk_size(const lab_pke *pke)
{
    return pke->secret_size + pke->public_size + 2U * LAB_WORD;
}

static inline const uint8_t *lab_dk_ek(const lab_pke *pke, const uint8_t *dk)
{
    return dk + pke->secret_size;
}

static inline const uint8_t *lab_dk_hash(const lab_pke *pke, const uint8_t *dk)
{
    return lab_dk_ek(pke, dk) + pke->public_size;
}

static inline const uint8_t *lab_dk_z(const lab_pke *pke, const uint8_t *dk)
{
    return lab_dk_hash(pke, dk) + LAB_WORD;
}

#endif
