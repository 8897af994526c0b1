/* Stands in for PQClean's header of this name, whose implementation allocates. */
#ifndef ETS_CRYPTO_GLUE_FIPS202_H
#define ETS_CRYPTO_GLUE_FIPS202_H

#include "crypto/keccak.h"

#define SHAKE128_RATE ETS_SHAKE128_RATE
#define SHAKE256_RATE ETS_SHAKE256_RATE

typedef ets_keccak shake128incctx;
typedef ets_keccak shake256incctx;

#define shake128_inc_init ets_shake128_init
#define shake128_inc_absorb ets_keccak_absorb
#define shake128_inc_finalize ets_shake_finish
#define shake128_inc_squeeze(out, size, sponge) ets_keccak_squeeze(sponge, out, size)
#define shake128_inc_ctx_release(sponge) ((void)(sponge))

#define shake256_inc_init ets_shake256_init
#define shake256_inc_absorb ets_keccak_absorb
#define shake256_inc_finalize ets_shake_finish
#define shake256_inc_squeeze(out, size, sponge) ets_keccak_squeeze(sponge, out, size)
#define shake256_inc_ctx_release(sponge) ((void)(sponge))

#endif
