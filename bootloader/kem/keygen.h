/* From a seed to the bytes that a device stores of its key. */
#ifndef ETS_KEM_KEYGEN_H
#define ETS_KEM_KEYGEN_H

#include "kem/key.h"
#include "masking/masks.h"
#include "store/own_key.h"

#define ETS_KEY_AREA_SIZE \
    (sizeof(ets_key) + (ETS_KEM == ETS_ALG_X_WING ? (1 + ETS_SHARES) * sizeof(ets_key_field) : 0))

/* A cell of the key area: the key, and then one seal. */
#define ETS_KEY_SEAL_OFFSET ((uint32_t)ETS_IN_KEY_BLOCKS(ETS_KEY_AREA_SIZE))
#define ETS_KEY_CELL_SIZE (ETS_KEY_SEAL_OFFSET + ETS_SEAL_SIZE)

typedef struct {
    uint8_t key[32]; /* FIPS 203's d, or X-Wing's private key */
    ets_saved_masks masks;
} ets_key_seed;

typedef struct ets_key_sink {
    void (*write)(struct ets_key_sink *self, const void *data, size_t size);
} ets_key_sink;

/* Writes a cell of the key area and then one of the identity area, each up to its seals. The bytes
 * depend on `seed` alone. No branch or address depends on the secret key, but nothing is masked. */
void ets_keygen(ets_key_sink *sink, const ets_key_seed *seed);

#endif
