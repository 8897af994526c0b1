/* Ed25519 (RFC 8032, section 5.1.7), on Monocypher's group equation and mbedTLS's SHA-512. */
#include "crypto/glue/mbedtls_prelude.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include <mbedtls/sha512.h>
#include <monocypher.h>

#include "crypto/signature.h"
#include "crypto/verifiers.h"
#include "ets/status.h"

#define POINT_SIZE 32U

/* Monocypher refuses S >= L, but reads the encodings of a point that section 5.1.3 refuses: those
 * with y >= p = 2^255 - 19, and those of x = 0 (so y = 1 or p - 1) with the sign bit set. */
static bool is_canonical(const uint8_t point[POINT_SIZE])
{
    const bool sign = point[POINT_SIZE - 1] >> 7;
    uint32_t ones = point[POINT_SIZE - 1] | 0x80U;
    uint32_t any = point[POINT_SIZE - 1] & 0x7fU;
    for (size_t i = 1; i < POINT_SIZE - 1; i++) {
        ones &= point[i];
        any |= point[i];
    }
    if (ones == 0xff) {
        return point[0] < (sign ? 0xec : 0xed);
    }
    return !(sign && any == 0 && point[0] == 1);
}

ets_status ets_ed25519_verify(const ets_public_key *key, const uint8_t *message,
                              size_t message_size, const uint8_t *signature, size_t signature_size)
{
    (void)signature_size;
    if (!is_canonical(key->raw) || !is_canonical(signature)) {
        return ETS_ERR_SIGNATURE;
    }
    mbedtls_sha512_context hash;
    uint8_t digest[64];
    mbedtls_sha512_init(&hash);
    (void)mbedtls_sha512_starts(&hash, 0);
    (void)mbedtls_sha512_update(&hash, signature, POINT_SIZE);
    (void)mbedtls_sha512_update(&hash, key->raw, POINT_SIZE);
    (void)mbedtls_sha512_update(&hash, message, message_size);
    (void)mbedtls_sha512_finish(&hash, digest);

    uint8_t k[32];
    crypto_eddsa_reduce(k, digest);
    return crypto_eddsa_check_equation(signature, key->raw, k) == 0 ? ETS_OK : ETS_ERR_SIGNATURE;
}
