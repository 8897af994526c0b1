/* ML-DSA.Verify (FIPS 204, algorithms 3 and 8).
 *
 * The verifier hashes w1 = UseHint(h, A z - c t1 2^13) and compares with c~. Each row of w1 needs
 * one row of A, and goes into the hash as soon as it is known. So only z and c stay in memory, and
 * the matrix passes through one entry at a time. */
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "crypto/bytes.h"
#include "crypto/keccak.h"
#include "crypto/ml_dsa_poly.h"
#include "crypto/secure.h"
#include "crypto/signature.h"
#include "crypto/verifiers.h"
#include "ets/config.h"
#include "ets/status.h"

#if defined(ETS_WITH_ML_DSA_87)
#define MAX_COLUMNS 7
#elif defined(ETS_WITH_ML_DSA_65)
#define MAX_COLUMNS 5
#else
#define MAX_COLUMNS 4
#endif

#define HASH_SIZE 64U /* of tr and mu, and the largest c~ */
#define PACKED_SIZE(bits) ((size_t)(bits) * (ETS_ML_DSA_N / 8))

/* A prepared key (docs/stored-formats.md): a header, tr, then each row of A with its t1. */
#define PREPARED_MAGIC 0x50535445U /* "ETSP" */
#define PREPARED_VERSION 1U
#define PREPARED_TR 12U
#define PREPARED_ROWS (PREPARED_TR + HASH_SIZE)
#define PREPARED_POLY_SIZE PACKED_SIZE(24)

/* In the order of their algorithm numbers. */
static const ets_ml_dsa_set sets[] = {
    {ETS_ALG_ML_DSA_44, 4, 4, 39, 78, 80, 32, 18, 6, 44},
    {ETS_ALG_ML_DSA_65, 6, 5, 49, 196, 55, 48, 20, 4, 16},
    {ETS_ALG_ML_DSA_87, 8, 7, 60, 120, 75, 64, 20, 4, 16},
};

/* A prepared key only saves time, so one that we cannot read is passed over for the raw key. */
static bool is_prepared(const ets_ml_dsa_set *set, const ets_public_key *key)
{
    const size_t polys = set->rows * (set->columns + 1U);
    return ETS_PREPARED && key->prepared_size == PREPARED_ROWS + polys * PREPARED_POLY_SIZE &&
           ets_load_le32(key->prepared) == PREPARED_MAGIC &&
           ets_load_le32(key->prepared + 4) == PREPARED_VERSION &&
           ets_load_le32(key->prepared + 8) == (uint32_t)key->alg;
}

static void unpack_prepared(ets_ml_dsa_poly *entry, const uint8_t *in)
{
    for (int32_t *out = entry->coeffs; out < entry->coeffs + ETS_ML_DSA_N; out += 4, in += 12) {
        out[0] = (int32_t)(ets_load_le32(in) & 0xffffff);
        out[1] = (int32_t)(ets_load_le32(in + 2) >> 8);
        out[2] = (int32_t)(ets_load_le32(in + 5) >> 8);
        out[3] = (int32_t)(ets_load_le32(in + 8) >> 8);
    }
}

/* An entry of A, extended by t1 2^13 as its last column, in the NTT domain. */
static void load_entry(const ets_ml_dsa_set *set, const ets_public_key *key, ets_ml_dsa_poly *entry,
                       size_t row, size_t column)
{
    if (is_prepared(set, key)) {
        const size_t index = row * (set->columns + 1U) + column;
        unpack_prepared(entry, key->prepared + PREPARED_ROWS + index * PREPARED_POLY_SIZE);
    } else if (column < set->columns) {
        ets_ml_dsa_expand(entry, key->raw, row, column);
    } else {
        ets_ml_dsa_unpack_t1(entry, key->raw + ETS_ML_DSA_RHO_SIZE + row * PACKED_SIZE(10));
        ets_ml_dsa_ntt(entry);
    }
}

/* HintBitUnpack (algorithm 21) allows one encoding only: each row's positions rise strictly, the
 * rows' ends never fall, and unused positions are zero. */
static bool hints_are_canonical(const ets_ml_dsa_set *set, const uint8_t *hints)
{
    const uint8_t *ends = hints + set->max_hints;
    size_t start = 0;
    for (size_t row = 0; row < set->rows; start = ends[row++]) {
        if (ends[row] < start || ends[row] > set->max_hints) {
            return false;
        }
        for (size_t i = start + 1; i < ends[row]; i++) {
            if (hints[i] <= hints[i - 1]) {
                return false;
            }
        }
    }
    for (size_t i = start; i < set->max_hints; i++) {
        if (hints[i] != 0) {
            return false;
        }
    }
    return true;
}

/* Ends one hash, and starts the next with its result. */
static void chain(ets_keccak *sponge)
{
    uint8_t hash[HASH_SIZE];
    ets_shake_finish(sponge);
    ets_keccak_squeeze(sponge, hash, sizeof hash);
    ets_shake256_init(sponge);
    ets_keccak_absorb(sponge, hash, sizeof hash);
}

/* Leaves `sponge` having absorbed mu = H(tr || 0 || context_size || context || message), where tr =
 * H(key). */
static void absorb_mu(const ets_ml_dsa_set *set, const ets_public_key *key, ets_keccak *sponge,
                      const uint8_t *context, uint8_t context_size, const uint8_t *message,
                      size_t message_size)
{
    const uint8_t prefix[2] = {0, context_size}; /* 0: the message is not pre-hashed */
    ets_shake256_init(sponge);
    if (is_prepared(set, key)) {
        ets_keccak_absorb(sponge, key->prepared + PREPARED_TR, HASH_SIZE);
    } else {
        ets_keccak_absorb(sponge, key->raw, key->raw_size);
        chain(sponge);
    }
    ets_keccak_absorb(sponge, prefix, sizeof prefix);
    ets_keccak_absorb(sponge, context, context_size);
    ets_keccak_absorb(sponge, message, message_size);
    chain(sponge);
}

/* z, extended by -c to match load_entry(), in the NTT domain. False if z is too long. */
static bool load_vector(const ets_ml_dsa_set *set, ets_ml_dsa_poly *vector,
                        const uint8_t *signature)
{
    const uint8_t *z = signature + set->challenge_size;
    for (size_t column = 0; column < set->columns; column++, z += PACKED_SIZE(set->z_bits)) {
        if (!ets_ml_dsa_unpack_z(set, &vector[column], z)) {
            return false;
        }
        ets_ml_dsa_ntt(&vector[column]);
    }
    ets_ml_dsa_poly *c = &vector[set->columns];
    ets_ml_dsa_challenge(set, c, signature);
    for (size_t i = 0; i < ETS_ML_DSA_N; i++) {
        c->coeffs[i] = -c->coeffs[i];
    }
    ets_ml_dsa_ntt(c);
    return true;
}

ets_status ets_ml_dsa_verify_in_context(const ets_public_key *key, const uint8_t *context,
                                        uint8_t context_size, const uint8_t *message,
                                        size_t message_size, const uint8_t *signature,
                                        size_t signature_size)
{
    const ets_ml_dsa_set *set = &sets[ETS_ALG_ML_DSA_44 - key->alg];
    const uint8_t *hint_ends = signature + signature_size - set->rows;
    const uint8_t *hints = hint_ends - set->max_hints;

    ets_ml_dsa_poly vector[MAX_COLUMNS + 1];
    if (!hints_are_canonical(set, hints) || !load_vector(set, vector, signature)) {
        return ETS_ERR_SIGNATURE;
    }

    ets_keccak sponge;
    absorb_mu(set, key, &sponge, context, context_size, message, message_size);

    size_t first_hint = 0;
    for (size_t row = 0; row < set->rows; first_hint = hint_ends[row++]) {
        ets_ml_dsa_poly w = {{0}};
        for (size_t column = 0; column <= set->columns; column++) {
            ets_ml_dsa_poly entry;
            load_entry(set, key, &entry, row, column);
            ets_ml_dsa_multiply_add(&w, &entry, &vector[column]);
        }
        uint8_t w1[PACKED_SIZE(6)];
        ets_ml_dsa_encode_w1(set, w1, &w, hints + first_hint, hint_ends[row] - first_hint);
        ets_keccak_absorb(&sponge, w1, PACKED_SIZE(set->w1_bits));
    }

    uint8_t challenge[HASH_SIZE];
    ets_shake_finish(&sponge);
    ets_keccak_squeeze(&sponge, challenge, set->challenge_size);
    return ets_equal(challenge, signature, set->challenge_size) ? ETS_OK : ETS_ERR_SIGNATURE;
}

ets_status ets_ml_dsa_verify(const ets_public_key *key, const uint8_t *message, size_t message_size,
                             const uint8_t *signature, size_t signature_size)
{
    return ets_ml_dsa_verify_in_context(key, NULL, 0, message, message_size, signature,
                                        signature_size);
}
