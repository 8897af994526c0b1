/* Falcon verification (specification 1.2, algorithm 16), for signatures of the padded form only:
 * PQClean also takes them with the padding cut off, which would give each a second encoding. */
#include <stddef.h>
#include <stdint.h>

#include <inner.h>

#include "crypto/falcon_poly.h"
#include "crypto/keccak.h"
#include "crypto/signature.h"
#include "crypto/verifiers.h"
#include "ets/config.h"
#include "ets/status.h"

#define SIGNATURE_HEADER 0x30U /* plus log2(n); a key's header is log2(n) alone */
#define NONCE_SIZE 40U

ets_status ets_falcon_verify(const ets_public_key *key, const uint8_t *message, size_t message_size,
                             const uint8_t *signature, size_t signature_size)
{
    const unsigned log_n = key->alg == ETS_ALG_FALCON_512 ? 9 : 10;
    if (key->raw[0] != log_n || signature[0] != SIGNATURE_HEADER + log_n) {
        return ETS_ERR_SIGNATURE;
    }
    const uint8_t *nonce = signature + 1;
    const uint8_t *packed = nonce + NONCE_SIZE;
    const size_t room = signature_size - 1 - NONCE_SIZE;

    /* The decoders give the number of bytes that they used, or 0 for an invalid encoding. */
    uint16_t h[ETS_FALCON_MAX_N];
    int16_t s2[ETS_FALCON_MAX_N];
    const size_t used = ETS_PQCLEAN_FALCON(comp_decode)(s2, log_n, packed, room);
    if (used == 0 ||
        ETS_PQCLEAN_FALCON(modq_decode)(h, log_n, key->raw + 1, key->raw_size - 1) == 0) {
        return ETS_ERR_SIGNATURE;
    }
    for (size_t i = used; i < room; i++) {
        if (packed[i] != 0) {
            return ETS_ERR_SIGNATURE;
        }
    }

    ets_keccak sponge;
    ets_shake256_init(&sponge);
    ets_keccak_absorb(&sponge, nonce, NONCE_SIZE);
    ets_keccak_absorb(&sponge, message, message_size);
    ets_shake_finish(&sponge);
    return ets_falcon_is_short(&sponge, s2, h, log_n) ? ETS_OK : ETS_ERR_SIGNATURE;
}
