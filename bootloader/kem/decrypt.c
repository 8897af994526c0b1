/* K-PKE.Decrypt (FIPS 203, algorithm 15). w = v - s u is linear in s, so each share of the key goes
 * all the way from flash to the compressor before the next is read. */
#include "kem/decrypt.h"

#include "crypto/secure.h"
#include "kem/ciphertext.h"
#include "kem/compress.h"
#include "kem/field.h"

#define ROW_LANES (ETS_PAIRS / 2U) /* the size of a polynomial of the key, in 64-bit lanes */
#define BOTH_HALVES 0x00010001U
#define REFRESH_BATCH 64U /* pairs, each of which takes two random words */

/* Reduces both 16-bit halves of `pair` from below 2 q to below q. */
static inline uint32_t reduce_pair(uint32_t pair)
{
    const uint32_t reached = (pair + (0x8000U - ETS_Q) * BOTH_HALVES) >> 15 & BOTH_HALVES;
    return pair - reached * ETS_Q;
}

/* Each mask is a random word scaled down to q, which is within 2^-22 of uniform. Rejection sampling
 * would be exact, but its running time would vary. */
static ETS_PASS void add_masks(uint32_t *fresh, const uint32_t *stored, uint32_t *total,
                               const uint32_t *random, const uint8_t *order)
{
    for (const uint8_t *end = &order[REFRESH_BATCH]; order != end; order++, random += 2) {
        const size_t n = *order;
        const uint32_t mask =
            ets_multiply_high(random[0], ETS_Q) | ets_multiply_high(random[1], ETS_Q) << 16;
        total[n] = reduce_pair(total[n] + mask);
        fresh[n] = reduce_pair(stored[n] + mask);
    }
}

static ETS_PASS void subtract_masks(uint32_t *fresh, const uint32_t *stored, const uint32_t *total,
                                    const uint8_t *order)
{
    for (const uint8_t *end = &order[ETS_PAIRS]; order != end; order++) {
        const size_t n = *order;
        fresh[n] = reduce_pair(stored[n] + (ETS_Q * BOTH_HALVES - total[n]));
    }
}

static ETS_NO_IPA void refresh_row(uint32_t *fresh, const uint32_t *stored, uint32_t *total,
                                   ets_masks *masks, bool is_last_share)
{
    const uint8_t *order = ets_shuffle(masks, ETS_PAIRS);
    if (is_last_share) {
        ETS_WITH_KEY_OPEN(ETS_ISOLATED(subtract_masks(fresh, stored, total, order)));
        return;
    }
    for (size_t done = 0; done < ETS_PAIRS; done += REFRESH_BATCH) {
        const uint32_t *random = ets_masks_take(masks, 2 * REFRESH_BATCH);
        ETS_WITH_KEY_OPEN(ETS_ISOLATED(add_masks(fresh, stored, total, random, &order[done])));
    }
}

/* Reads share number `index` from flash, and masks it afresh. The stored shares are the same at
 * every boot, so an attacker could average any product of theirs with the ciphertext. Each share
 * but the last gains a random mask, and the last loses the `total` of those masks. */
static ETS_NO_IPA void refresh(ets_key_share *fresh, const ets_key *key, size_t index,
                               ets_key_share *total, ets_masks *masks)
{
    /* One fault in a loop could carry all three pointers past their ends together. */
#pragma GCC unroll 4
    for (size_t row = 0; row < ETS_RANK; row++) {
        refresh_row(fresh->pair[row], key->share[index].pair[row], total->pair[row], masks,
                    index == ETS_SHARES - 1);
    }
}

/* The inner product of s and u in the NTT domain: FIPS 203, algorithms 11 and 12. The results are
 * below 2 q. */
static ETS_PASS void base_multiply(uint32_t *w, const ets_key_share *s, const ets_ciphertext *c,
                                   const uint8_t *order)
{
    for (const uint8_t *end = &order[ETS_PAIRS]; order != end; order++) {
        const size_t n = *order;
        uint32_t constant = 0;
        uint32_t linear = 0;
        uint32_t square = 0;
#if ETS_RANK == 3 /* four rows, unrolled, would spill more than ets_scrub clears */
#pragma GCC unroll 3
#endif
        for (size_t row = 0; row < ETS_RANK; row++) {
            const uint32_t s0 = s->pair[row][n] & 0xffffU;
            const uint32_t s1 = s->pair[row][n] >> 16;
            const uint16_t *u = &c->u[row][2 * n];
            constant += s0 * u[0];
            linear += s0 * u[1] + s1 * u[0];
            square += s1 * u[1];
        }
        /* X^2 is zeta for an even pair and -zeta for an odd one. Factors are rounded up, so
         * ETS_FACTOR(-zeta) is 1 - ETS_FACTOR(zeta), which is its complement plus 2. */
        const uint32_t odd = n & 1U;
        const uint32_t gamma = (ets_zetas[ETS_PAIRS / 2 + n / 2] ^ (0U - odd)) + 2 * odd;
        w[2 * n] = ets_reduce_partly(constant + ets_times(ets_reduce_partly(square), gamma));
        w[2 * n + 1] = ets_reduce_partly(linear);
    }
}

void ets_inner_product(uint32_t w[ETS_COEFFICIENTS], const ets_key_share *s,
                       const ets_ciphertext *c, ets_masks *masks)
{
    ETS_ISOLATED(base_multiply(w, s, c, ets_shuffle(masks, ETS_PAIRS)));
}

/* Layer 1 to 7 of FIPS 203's algorithm 10, with all 128 butterflies in one shuffled order. The
 * coefficients are below 2^layer q before it, and below twice that after it. */
static ETS_PASS void inverse_ntt_layer(uint32_t *w, uint32_t layer, const uint8_t *order)
{
    const uint32_t *const last_zeta = &ets_zetas[(ETS_COEFFICIENTS >> layer) - 1];
    uint32_t *const upper = &w[1U << layer];

    for (const uint8_t *end = &order[ETS_PAIRS]; order != end; order++) {
        const size_t group = *order >> layer;
        const size_t n = *order + (group << layer);
        const uint32_t low = w[n];
        const uint32_t high = upper[n];
        w[n] = low + high;
        upper[n] = ets_times(high + 128 * ETS_Q - low, *(last_zeta - group));
    }
}

static ETS_PASS void add_public(uint32_t *w, const uint16_t *v, const uint8_t *order)
{
    for (const uint8_t *end = &order[ETS_PAIRS]; order != end; order++) {
        const size_t n = 2U * *order;
        w[n] += v[n];
        w[n + 1] += v[n + 1];
    }
}

/* Not inlined, so that the hash that follows can reuse its stack.
 *
 * `total_mask` is in the caller's frame, so that its address and that of the refreshed share do not
 * come from one register. One flipped bit there would move both to RAM that is not wiped, and their
 * difference is a stored share. */
static ETS_NO_IPA void decrypt(ets_masked_bytes *message, const ets_key *key,
                               const uint8_t *ciphertext, ets_key_share *total_mask,
                               ets_masks *masks)
{
    ets_ciphertext c;
    struct {
        ets_key_share s;
        uint32_t w[ETS_COEFFICIENTS];
    } share;
    ets_compressor compressor;

    ets_ciphertext_expand(&c, ciphertext);
    ets_wipe(total_mask, sizeof *total_mask);
    ets_wipe(&compressor, sizeof compressor);
    for (size_t i = 0; i < ETS_SHARES; i++) {
        refresh(&share.s, key, i, total_mask, masks);
        ETS_ISOLATED(base_multiply(share.w, &share.s, &c, ets_shuffle(masks, ETS_PAIRS)));
        for (uint32_t layer = 1; layer <= 7; layer++) {
            ETS_ISOLATED(inverse_ntt_layer(share.w, layer, ets_shuffle(masks, ETS_PAIRS)));
        }
        if (i == 0) {
            ETS_ISOLATED(add_public(share.w, c.v, ets_shuffle(masks, ETS_PAIRS)));
        }
        ets_compress_share(&compressor, i, share.w, masks);
        ets_wipe_shuffled(&share, sizeof share, ROW_LANES, masks);
    }
    ets_wipe_shuffled(total_mask, sizeof *total_mask, ROW_LANES, masks);
    ets_compress_finish(message, &compressor, masks);
}

void ets_decrypt_and_g(ets_masked_bytes *secret, const ets_key *key,
                       const uint8_t ciphertext[ETS_PKE_CIPHERTEXT_SIZE], ets_masks *masks)
{
    ets_key_share total_mask;
    decrypt(secret, key, ciphertext, &total_mask, masks);

    ets_key_field public_key_hash;
    ets_key_copy_field(&public_key_hash, &key->public_key_hash);
    ets_masked_hash(secret, ETS_SHA3_512, (const uint8_t *)&public_key_hash, sizeof public_key_hash,
                    masks);
    ets_wipe(&public_key_hash, sizeof public_key_hash);
}
