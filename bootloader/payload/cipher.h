/* Format 1's two keystreams of a swap. cipher.c has them; cipher_none.c, for a device without a
 * key, leaves every byte as it is. */
#ifndef ETS_PAYLOAD_CIPHER_H
#define ETS_PAYLOAD_CIPHER_H

#include <stddef.h>
#include <stdint.h>

#include "crypto/aes.h"
#include "gate/gate.h"
#include "store/state.h"

typedef enum {
    ETS_STREAM_CONTENT, /* only ever decrypts */
    ETS_STREAM_BACKUP,  /* only ever meets the image whose digest it is derived from */
    ETS_STREAM_COUNT
} ets_stream;

/* Half of the keys; cipher.c keeps the other half elsewhere in RAM. A fault that makes the
 * installer program the wrong part of RAM can then give away at most one half, which is random. */
typedef struct {
    struct {
        ets_aes half;
        uint8_t iv[16];
    } stream[ETS_STREAM_COUNT];
    uint8_t check[16]; /* for ets_cipher_check() */
} ets_keys;

ETS_MUST_CHECK ets_status ets_cipher_nonce(uint8_t nonce[16]);

/* Decapsulates what the gate has passed. One ets_keys can be open at a time. */
ETS_MUST_CHECK ets_status ets_cipher_open(ets_keys *keys, const ets_verdict *verdict,
                                          const ets_package *package, const ets_journal *journal);

/* A hardened check that `keys` are open, and that the backup's key is the right one. */
ETS_MUST_CHECK ets_status ets_cipher_check(const ets_keys *keys);

/* Wipes both halves. */
void ets_cipher_close(ets_keys *keys);

/* `data` is `size` bytes from `offset` in a package. XORs those that belong to its body. */
void ets_cipher_apply(const ets_keys *keys, ets_stream stream, const ets_shape *shape,
                      uint32_t offset, uint8_t *data, size_t size);

#endif
