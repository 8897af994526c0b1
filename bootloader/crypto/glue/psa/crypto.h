/* Stands in for the PSA API in p256-m, which wants random numbers from it. Only signing and key
 * generation use them, so here they always fail, and the linker drops both. */
#ifndef ETS_CRYPTO_GLUE_PSA_CRYPTO_H
#define ETS_CRYPTO_GLUE_PSA_CRYPTO_H

#define psa_generate_random(out, size) ((void)(out), (void)(size), -1)

#endif
