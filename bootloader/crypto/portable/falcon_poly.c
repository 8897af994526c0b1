/* Falcon's arithmetic, on PQClean. */
#include "crypto/falcon_poly.h"

#include <stdbool.h>
#include <stdint.h>

#include <inner.h>

#include "crypto/keccak.h"

bool ets_falcon_is_short(ets_keccak *sponge, const int16_t *s2, uint16_t *h, unsigned log_n)
{
    uint16_t c[ETS_FALCON_MAX_N];
    uint16_t scratch[ETS_FALCON_MAX_N];
    ETS_PQCLEAN_FALCON(hash_to_point_vartime)(sponge, c, log_n);
    ETS_PQCLEAN_FALCON(to_ntt_monty)(h, log_n);
    return ETS_PQCLEAN_FALCON(verify_raw)(c, s2, h, log_n, (uint8_t *)scratch) == 1;
}
