/* Format 2's cipher: TurboSHAKE256, with a key of its own for each chunk. keystream_none.c, for a
 * device without a key, leaves every byte as it is. */
#ifndef ETS_PAYLOAD_KEYSTREAM_H
#define ETS_PAYLOAD_KEYSTREAM_H

#include "crypto/keccak.h"
#include "payload/vault.h"

#define ETS_CHUNK_SIZE 4096U

/* The numbers of the keystreams under ETS_KEY_OWN. No fault easily makes one of the other. */
#define ETS_BACKUP_STREAM 0x5aU
#define ETS_STAGED_STREAM 0xa5U

typedef struct {
    ets_vault *vault;
    uint8_t key;        /* an ets_key_place */
    uint8_t chunk_keys; /* another, which no other open keystream uses */
    uint8_t number;
    uint32_t groups; /* 1 more than the group that `chunk_keys` holds; 0 for none */
    /* Secret: the one chunk that is unmasked. */
    struct {
        uint32_t made; /* the offset after `block`; 0 for none */
        uint64_t state[25];
        uint32_t block[ETS_SHAKE256_RATE / 4];
    } chunk;
} ets_keystream;

/* `stream` starts as zeros. */
static inline void ets_keystream_open(ets_keystream *stream, ets_vault *vault, ets_key_place key,
                                      ets_key_place chunk_keys, uint32_t number)
{
    stream->vault = vault;
    stream->key = (uint8_t)key;
    stream->chunk_keys = (uint8_t)chunk_keys;
    stream->number = (uint8_t)number;
}

/* Wipes the chunk. The keystream stays open, and makes it again if need be. */
static inline void ets_keystream_rest(ets_keystream *stream)
{
    ets_wipe(&stream->chunk, sizeof stream->chunk);
}

/* `data` is `size` bytes from `offset` in a package. XORs those that belong to its body, and
 * returns a checksum of what they were. It is quickest in rising order. */
uint32_t ets_keystream_apply(ets_keystream *stream, const ets_shape *shape, uint32_t offset,
                             uint8_t *data, uint32_t size);

/* The checksum of what they would be after that XOR. It changes none of them. */
uint32_t ets_keystream_peek(ets_keystream *stream, const ets_shape *shape, uint32_t offset,
                            uint8_t *data, uint32_t size);

#endif
