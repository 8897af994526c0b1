/* X-Wing (draft-connolly-cfrg-xwing-kem): ML-KEM-768 and X25519 under one hash.
 *
 * The ML-KEM half and the combiner are masked. The X25519 half is not: its scalar is stored in
 * shares but used whole, in constant time and with randomised coordinates. */
#include <string.h>

#include "crypto/secure.h"
#include "crypto/x25519.h"
#include "kem/decrypt.h"
#include "kem/scheme.h"

#define X25519_SIZE 32U

typedef struct {
    ets_key ml_kem;
    uint8_t public_key[X25519_SIZE];
    uint8_t scalar[ETS_SHARES][X25519_SIZE]; /* secret: Boolean shares */
} x_wing_key;

/* What the combiner hashes after ML-KEM's secret. */
typedef struct {
    uint8_t secret[X25519_SIZE];
    uint8_t ciphertext[X25519_SIZE];
    uint8_t public_key[X25519_SIZE];
    uint8_t label[6];
} combiner_tail;

const size_t ets_scheme_ciphertext_size = ETS_PKE_CIPHERTEXT_SIZE + X25519_SIZE;

static void agree(combiner_tail *tail, const x_wing_key *key, ets_masks *masks)
{
    uint8_t scalar[X25519_SIZE] = {0};
    for (size_t i = 0; i < ETS_SHARES; i++) {
        for (size_t n = 0; n < X25519_SIZE; n++) {
            scalar[n] ^= key->scalar[i][n];
        }
    }
    ets_x25519(tail->secret, scalar, tail->ciphertext,
               (const uint8_t *)ets_masks_take(masks, X25519_SIZE / 4));
    ets_wipe(scalar, sizeof scalar);
}

void ets_scheme_decapsulate(ets_masked_bytes *secret, const ets_key *key, const uint8_t *ciphertext,
                            ets_masks *masks)
{
    const x_wing_key *const hybrid = (const x_wing_key *)key;
    combiner_tail tail = {.label = {'\\', '.', '/', '/', '^', '\\'}};

    memcpy(tail.ciphertext, &ciphertext[ETS_PKE_CIPHERTEXT_SIZE], X25519_SIZE);
    memcpy(tail.public_key, hybrid->public_key, X25519_SIZE);
    agree(&tail, hybrid, masks);
    ets_decrypt_and_g(secret, key, ciphertext, masks);
    ets_masked_hash(secret, ETS_SHA3_256, (const uint8_t *)&tail, sizeof tail, masks);
    ets_wipe(&tail, sizeof tail);
}
