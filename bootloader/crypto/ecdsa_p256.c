/* ECDSA on P-256 with SHA-256 (FIPS 186-5), by mbedTLS's p256-m. It checks that r and s are in
 * [1, n) and that the key is on the curve. As in the standard, (r, n - s) is as good as (r, s). */
#include "crypto/glue/mbedtls_prelude.h"

#include <stddef.h>
#include <stdint.h>

#include <p256-m.h>

#include "crypto/sha256.h"
#include "crypto/signature.h"
#include "crypto/verifiers.h"
#include "ets/status.h"

#define UNCOMPRESSED_POINT 0x04U

ets_status ets_ecdsa_p256_verify(const ets_public_key *key, const uint8_t *message,
                                 size_t message_size, const uint8_t *signature,
                                 size_t signature_size)
{
    (void)signature_size;
    if (key->raw[0] != UNCOMPRESSED_POINT) {
        return ETS_ERR_SIGNATURE;
    }
    ets_sha256 hash;
    uint8_t digest[ETS_SHA256_SIZE];
    ets_sha256_init(&hash);
    ets_sha256_update(&hash, message, message_size);
    ets_sha256_final(&hash, digest);
    const int result = p256_ecdsa_verify(signature, key->raw + 1, digest, sizeof digest);
    return result == P256_SUCCESS ? ETS_OK : ETS_ERR_SIGNATURE;
}
