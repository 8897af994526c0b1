/* The key exchanges of the ML-KEM+ paper (section 5.3), over a connected stream socket.
 *
 *   client -> server   ephemeral public key [, ciphertext for the server's long-term key]
 *   server -> client   ciphertext for the ephemeral key [, ciphertext for the client's]
 *   session key        SHAKE256(K_e [|| K_S [|| K_C]], 32)
 *
 * Authentication is implicit: an impostor is not refused, but ends with a different key. UAKE and
 * AKE use long-term keys, so with ML-KEM+ they are for timing only. */
#ifndef LAB_EXCHANGE_H
#define LAB_EXCHANGE_H

#include <stdint.h>

#include "kems.h"

/* The value is the number of encapsulations. */
typedef enum {
    LAB_KE = 1,
    LAB_UAKE = 2, /* the server has a long-term key */
    LAB_AKE = 3,  /* both have */
} lab_exchange;

typedef struct {
    const lab_kem *kem; /* an unsigned one */
    lab_exchange exchange;
    int socket;                /* blocking */
    const uint8_t *own_secret; /* NULL if the exchange has no use for it, as is the next */
    const uint8_t *peer_public;
} lab_party;

typedef struct {
    uint8_t key[LAB_SHARED_SIZE];
    uint64_t nanoseconds; /* the client's is the round trip, key generation included */
} lab_session;

/* Run `count` exchanges, one after another. The result is 0 or an errno value: EINVAL for a signed
 * scheme, an unknown exchange or a missing key, and ECONNRESET if the peer stops short. */
int lab_client(const lab_party *party, lab_session *sessions, uint32_t count);
int lab_server(const lab_party *party, lab_session *sessions, uint32_t count);

#endif
