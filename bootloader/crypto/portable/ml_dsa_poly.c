/* ML-DSA's polynomial routines, on PQClean. It has a copy of them for each parameter set, and the
 * sets' headers clash, so this file declares the few that it needs. */
#include "crypto/ml_dsa_poly.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "ets/config.h"

typedef ets_ml_dsa_poly poly; /* laid out as PQClean's */

#define PQCLEAN(set, name) PQCLEAN_MLDSA##set##_CLEAN_##name

/* The routines that differ between the sets. */
typedef struct {
    void (*unpack_z)(poly *z, const uint8_t *in);
    void (*challenge)(poly *c, const uint8_t *seed);
    int32_t (*use_hint)(int32_t w, unsigned hint);
    void (*pack_w1)(uint8_t *out, const poly *w1);
} routines;

#define DECLARE(set)                                                  \
    void PQCLEAN(set, polyz_unpack)(poly * z, const uint8_t *in);     \
    void PQCLEAN(set, poly_challenge)(poly * c, const uint8_t *seed); \
    int32_t PQCLEAN(set, use_hint)(int32_t w, unsigned hint);         \
    void PQCLEAN(set, polyw1_pack)(uint8_t * out, const poly *w1)

#define ROUTINES(set)                                                                             \
    [ETS_ALG_ML_DSA_44 - ETS_ALG_ML_DSA_##                                                        \
        set] = {PQCLEAN(set, polyz_unpack), PQCLEAN(set, poly_challenge), PQCLEAN(set, use_hint), \
                PQCLEAN(set, polyw1_pack)}

DECLARE(44);
DECLARE(65);
DECLARE(87);

static const routines *routines_of(const ets_ml_dsa_set *set)
{
    static const routines built[] = {
#ifdef ETS_WITH_ML_DSA_44
        ROUTINES(44),
#endif
#ifdef ETS_WITH_ML_DSA_65
        ROUTINES(65),
#endif
#ifdef ETS_WITH_ML_DSA_87
        ROUTINES(87),
#endif
    };
    return &built[ETS_ALG_ML_DSA_44 - set->alg];
}

/* The rest are the same in every set, so any one that is built will do. */
#if defined(ETS_WITH_ML_DSA_44)
#define COMMON(name) PQCLEAN(44, name)
#elif defined(ETS_WITH_ML_DSA_65)
#define COMMON(name) PQCLEAN(65, name)
#else
#define COMMON(name) PQCLEAN(87, name)
#endif

int COMMON(poly_chknorm)(const poly *a, int32_t bound);
void COMMON(polyt1_unpack)(poly *t1, const uint8_t *in);
void COMMON(poly_shiftl)(poly *a);
void COMMON(poly_uniform)(poly *a, const uint8_t *rho, uint16_t nonce);
void COMMON(poly_ntt)(poly *a);
void COMMON(poly_reduce)(poly *a);
void COMMON(poly_invntt_tomont)(poly *a);
void COMMON(poly_caddq)(poly *a);
int32_t COMMON(montgomery_reduce)(int64_t a);

bool ets_ml_dsa_unpack_z(const ets_ml_dsa_set *set, poly *z, const uint8_t *in)
{
    routines_of(set)->unpack_z(z, in);
    return COMMON(poly_chknorm)(z, (1 << (set->z_bits - 1)) - set->beta) == 0;
}

void ets_ml_dsa_unpack_t1(poly *t1, const uint8_t *in)
{
    COMMON(polyt1_unpack)(t1, in);
    COMMON(poly_shiftl)(t1);
}

void ets_ml_dsa_challenge(const ets_ml_dsa_set *set, poly *c, const uint8_t *seed)
{
    routines_of(set)->challenge(c, seed);
}

void ets_ml_dsa_expand(poly *entry, const uint8_t rho[ETS_ML_DSA_RHO_SIZE], size_t row,
                       size_t column)
{
    COMMON(poly_uniform)(entry, rho, (uint16_t)(row << 8 | column));
}

void ets_ml_dsa_ntt(poly *a)
{
    COMMON(poly_ntt)(a);
}

void ets_ml_dsa_multiply_add(poly *sum, const poly *a, const poly *b)
{
    for (size_t i = 0; i < ETS_ML_DSA_N; i++) {
        sum->coeffs[i] += COMMON(montgomery_reduce)((int64_t)a->coeffs[i] * b->coeffs[i]);
    }
}

void ets_ml_dsa_encode_w1(const ets_ml_dsa_set *set, uint8_t *out, poly *w, const uint8_t *hints,
                          size_t hint_count)
{
    const routines *pqclean = routines_of(set);
    COMMON(poly_reduce)(w);
    COMMON(poly_invntt_tomont)(w);
    COMMON(poly_caddq)(w);
    for (size_t i = 0, used = 0; i < ETS_ML_DSA_N; i++) {
        const bool hinted = used < hint_count && hints[used] == i;
        w->coeffs[i] = pqclean->use_hint(w->coeffs[i], hinted);
        used += hinted;
    }
    pqclean->pack_w1(out, w);
}
