/* K-PKE.KeyGen (FIPS 203, algorithm 13), a row of the matrix at a time. The noise comes from
 * PQClean's sampler. The NTT and the inner product are the decapsulation's, which are linked
 * anyway.
 */
#include "kem/keygen.h"

#include "cbd.h"
#include "crypto/keccak.h"
#include "crypto/secure.h"
#include "crypto/x25519.h"
#include "kem/ciphertext.h"
#include "kem/decrypt.h"
#include "kem/field.h"

#define SEED_SIZE 32U
#define PACKED_POLY_SIZE 384U
#define RHO_OFFSET ((size_t)ETS_RANK * PACKED_POLY_SIZE)
#define EK_SIZE (RHO_OFFSET + SEED_SIZE)

typedef union {
    poly sampled;
    uint16_t coefficient[ETS_COEFFICIENTS];
} polynomial;

/* All in one place, for one wipe. The small members come first, which makes the code shorter. */
typedef struct {
    uint8_t input[SEED_SIZE + 1];
    uint8_t rho_sigma[2 * SEED_SIZE];
    uint8_t noise[ETS_COEFFICIENTS / 2];
    ets_keccak sponge;
    ets_masks masks;
    uint8_t cell[ETS_SEALS_OFFSET]; /* the public key, its kid, and zeros */
    polynomial e;
    union {
        polynomial row[ETS_RANK];
        uint16_t coefficient[ETS_RANK * ETS_COEFFICIENTS];
        ets_key_share whole;
    } s;
    ets_ciphertext a; /* `u` is a row of the matrix, and `v` stays zero */
    uint32_t t[ETS_COEFFICIENTS];
} workspace;

static uint16_t reduce(uint32_t a)
{
    return (uint16_t)ets_times(a, ETS_FACTOR(1));
}

/* Absorbs a seed and `count` bytes of `suffix`, the low one first, and gets ready to squeeze. */
static void absorb(workspace *w, const uint8_t *seed, uint16_t suffix, size_t count)
{
    ets_keccak_absorb(&w->sponge, seed, SEED_SIZE);
    ets_keccak_absorb(&w->sponge, &suffix, count);
    ets_shake_finish(&w->sponge);
}

/* NTT(SamplePolyCBD(PRF(sigma, nonce))). Both ranks have eta = 2, so one sampler serves. */
static void sample_noise(workspace *w, polynomial *out, uint32_t nonce)
{
    ets_shake256_init(&w->sponge);
    absorb(w, &w->rho_sigma[SEED_SIZE], (uint16_t)nonce, 1);
    ets_keccak_squeeze(&w->sponge, w->noise, sizeof w->noise);
    PQCLEAN_MLKEM768_CLEAN_poly_cbd_eta1(&out->sampled, w->noise);
    for (size_t n = 0; n < ETS_COEFFICIENTS; n++) {
        out->coefficient[n] = (uint16_t)(out->coefficient[n] + ETS_Q);
    }
    ets_scaled_ntt(out->coefficient, ETS_FACTOR(1));
}

/* SampleNTT (algorithm 7). It branches, but only on what rho gives, which is public. */
static void sample_matrix(workspace *w, uint32_t row, uint32_t column)
{
    uint32_t bits = 0;

    ets_shake128_init(&w->sponge);
    absorb(w, w->rho_sigma, (uint16_t)(row << 8 | column), 2);
    for (size_t n = 0, drawn = 0; n < ETS_COEFFICIENTS; drawn++, bits >>= 12) {
        if (drawn % 2 == 0) {
            ets_keccak_squeeze(&w->sponge, &bits, 3);
        }
        w->a.u[column][n] = bits & 0xfffU;
        n += (bits & 0xfffU) < ETS_Q;
    }
}

/* Leaves NTT(s) in `s`, and ML-KEM's public key at the start of `cell`. */
static void generate(workspace *w, const uint8_t *d)
{
    uint8_t *packed = w->cell;

    memcpy(w->input, d, SEED_SIZE);
    w->input[SEED_SIZE] = ETS_RANK;
    ets_sha3_512(w->rho_sigma, w->input, SEED_SIZE + 1);
    for (uint32_t row = 0; row < ETS_RANK; row++) {
        sample_noise(w, &w->s.row[row], row);
    }
    for (uint32_t row = 0; row < ETS_RANK; row++) {
        for (uint32_t column = 0; column < ETS_RANK; column++) {
            sample_matrix(w, row, column);
        }
        sample_noise(w, &w->e, ETS_RANK + row);
        ets_inner_product(w->t, &w->s.whole, &w->a, &w->masks);
        for (size_t n = 0; n < ETS_COEFFICIENTS; n += 2, packed += 3) {
            const uint32_t pair = reduce(w->t[n] + w->e.coefficient[n]) |
                                  (uint32_t)reduce(w->t[n + 1] + w->e.coefficient[n + 1]) << 12;

            memcpy(packed, &pair, sizeof pair); /* what follows overwrites the fourth byte */
        }
    }
    memcpy(packed, w->rho_sigma, SEED_SIZE);
}

/* Each share but the last is a mask, and `s` keeps what is left. */
static void write_shares(ets_key_sink *sink, workspace *w)
{
    for (size_t share = 1; share < ETS_SHARES; share++) {
        for (size_t n = 0; n < (size_t)ETS_RANK * ETS_COEFFICIENTS; n++) {
            const uint32_t mask = ets_multiply_high(*ets_masks_take(&w->masks, 1), ETS_Q);

            w->t[0] = mask;
            w->s.coefficient[n] = reduce(w->s.coefficient[n] + ETS_Q - mask);
            sink->write(sink, w->t, sizeof(uint16_t));
        }
    }
    sink->write(sink, &w->s, sizeof w->s);
}

/* X-Wing's public key ends with X25519's, and its key area with that and the scalar's shares. */
static void write_x25519(ets_key_sink *sink, workspace *w, ets_key_field *scalar)
{
    static const uint8_t base_point[SEED_SIZE] = {9};
    const size_t words = sizeof *scalar / sizeof(uint32_t);

    ets_x25519(&w->cell[EK_SIZE], (const uint8_t *)scalar, base_point,
               (const uint8_t *)ets_masks_take(&w->masks, words));
    sink->write(sink, &w->cell[EK_SIZE], sizeof(ets_key_field));
    for (size_t share = 1; share < ETS_SHARES; share++) {
        const uint32_t *mask = ets_masks_take(&w->masks, words);

        for (size_t n = 0; n < words; n++) {
            scalar->word[n] ^= mask[n];
        }
        sink->write(sink, mask, sizeof *scalar);
    }
    sink->write(sink, scalar, sizeof *scalar);
}

void ets_keygen(ets_key_sink *sink, const ets_key_seed *seed)
{
    static const int32_t header[] = {ETS_KEY_MAGIC, ETS_KEY_VERSION, ETS_KEM, ETS_SHARES};
    workspace w = {0};
    ets_key_field expanded[3]; /* X-Wing's d, z and scalar */
    uint8_t *const kid = &w.cell[ETS_PUBLIC_KEY_SIZE];

    memcpy(w.t, &seed->masks, sizeof seed->masks);
    ets_masks_resume(&w.masks, (ets_saved_masks *)w.t);
    if (ETS_KEM == ETS_ALG_X_WING) {
        ets_shake256_init(&w.sponge);
        absorb(&w, seed->key, 0, 0);
        ets_keccak_squeeze(&w.sponge, expanded, sizeof expanded);
    }
    generate(&w, ETS_KEM == ETS_ALG_X_WING ? (const uint8_t *)expanded : seed->key);

    ets_sha3_256(kid, w.cell, EK_SIZE); /* H(ek), which for ML-KEM is the kid too */
    sink->write(sink, header, sizeof header);
    sink->write(sink, kid, ETS_KID_SIZE);
    write_shares(sink, &w);
    if (ETS_KEM == ETS_ALG_X_WING) {
        write_x25519(sink, &w, &expanded[2]);
        ets_wipe(expanded, sizeof expanded);
        ets_sha3_256(kid, w.cell, ETS_PUBLIC_KEY_SIZE);
    }
    sink->write(sink, w.a.v, ETS_KEY_SEAL_OFFSET - ETS_KEY_AREA_SIZE);
    sink->write(sink, w.cell, sizeof w.cell);
    ets_wipe(&w, sizeof w);
}
