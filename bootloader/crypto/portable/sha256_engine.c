/* The SHA-256 engine on mbedTLS. */
#include "crypto/glue/mbedtls_prelude.h"

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#include <mbedtls/sha256.h>

#include "crypto/engine.h"

void ets_sha256_blocks(uint32_t state[8], const uint8_t *data, size_t count)
{
    mbedtls_sha256_context context; /* compression uses only its state, and cannot fail */
    memcpy(context.MBEDTLS_PRIVATE(state), state, 8 * sizeof *state);
    for (; count > 0; count--, data += ETS_SHA256_BLOCK_SIZE) {
        (void)mbedtls_internal_sha256_process(&context, data);
    }
    memcpy(state, context.MBEDTLS_PRIVATE(state), 8 * sizeof *state);
    mbedtls_sha256_free(&context);
}
