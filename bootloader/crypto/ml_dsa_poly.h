/* The polynomial routines under ml_dsa.c. Algorithm numbers are those of FIPS 204. Nothing here is
 * secret. */
#ifndef ETS_CRYPTO_ML_DSA_POLY_H
#define ETS_CRYPTO_ML_DSA_POLY_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ETS_ML_DSA_N 256U
#define ETS_ML_DSA_Q 8380417
#define ETS_ML_DSA_RHO_SIZE 32U

/* A parameter set (table 1). */
typedef struct {
    int8_t alg;
    uint8_t rows;           /* k */
    uint8_t columns;        /* l */
    uint8_t weight;         /* tau: the challenge's nonzero coefficients */
    uint8_t beta;           /* |z| must be below gamma1 - beta */
    uint8_t max_hints;      /* omega */
    uint8_t challenge_size; /* lambda / 4: the bytes of c~ */
    uint8_t z_bits;         /* 1 + log2(gamma1) */
    uint8_t w1_bits;
    uint8_t w1_values; /* (q - 1) / (2 gamma2) */
} ets_ml_dsa_set;

typedef struct {
    int32_t coeffs[ETS_ML_DSA_N];
} ets_ml_dsa_poly;

/* One polynomial of z, from a signature. False if it is too long. */
bool ets_ml_dsa_unpack_z(const ets_ml_dsa_set *set, ets_ml_dsa_poly *z, const uint8_t *in);

/* One polynomial of t1, from a public key, times 2^13: in [0, q). */
void ets_ml_dsa_unpack_t1(ets_ml_dsa_poly *t1, const uint8_t *in);

/* SampleInBall (algorithm 29). */
void ets_ml_dsa_challenge(const ets_ml_dsa_set *set, ets_ml_dsa_poly *c, const uint8_t *seed);

/* One entry of the matrix, in the NTT domain and in [0, q) (algorithms 30 and 32). */
void ets_ml_dsa_expand(ets_ml_dsa_poly *entry, const uint8_t rho[ETS_ML_DSA_RHO_SIZE], size_t row,
                       size_t column);

/* Algorithm 41. Magnitudes below q become magnitudes below 9q. */
void ets_ml_dsa_ntt(ets_ml_dsa_poly *a);

/* sum += a b / 2^32, coefficient by coefficient. For factors below 9q, a term is below q. */
void ets_ml_dsa_multiply_add(ets_ml_dsa_poly *sum, const ets_ml_dsa_poly *a,
                             const ets_ml_dsa_poly *b);

/* Takes `w`, a sum of up to 8 such terms, out of the NTT domain and restores the factor 2^32. Then
 * UseHint (algorithm 40), with a hint at each of `hints`, which rise strictly, and w1Encode
 * (algorithm 28) into 32 * w1_bits bytes. Overwrites `w`. */
void ets_ml_dsa_encode_w1(const ets_ml_dsa_set *set, uint8_t *out, ets_ml_dsa_poly *w,
                          const uint8_t *hints, size_t hint_count);

#endif
