#include "exchange.h"

#include <errno.h>
#include <stdbool.h>
#include <sys/random.h>
#include <sys/socket.h>
#include <time.h>

#include <fips202.h>
#include <monocypher.h>

/* X-Wing's combiner at level 1024 has the largest of each. */
#define MAX_PUBLIC 1600U
#define MAX_SECRET 3232U
#define MAX_CIPHERTEXT 1600U

enum {
    EPHEMERAL,
    SERVER,
    CLIENT,
    SECRET_COUNT
};

/* One exchange. All but the two flights is secret. */
typedef struct {
    uint8_t request[MAX_PUBLIC + MAX_CIPHERTEXT];
    uint8_t response[2U * MAX_CIPHERTEXT];
    uint8_t ephemeral_secret[MAX_SECRET];
    uint8_t seeds[2][LAB_SEED_SIZE];
    uint8_t shared[SECRET_COUNT][LAB_SHARED_SIZE];
} handshake;

static size_t request_size(const lab_party *party)
{
    return party->kem->public_size +
           (party->exchange >= LAB_UAKE ? party->kem->ciphertext_size : 0);
}

static size_t response_size(const lab_party *party)
{
    return (size_t)party->kem->ciphertext_size * (party->exchange == LAB_AKE ? 2U : 1U);
}

static int transfer(int socket, uint8_t *data, size_t size, bool sending)
{
    while (size > 0) {
        const ssize_t done =
            sending ? send(socket, data, size, MSG_NOSIGNAL) : recv(socket, data, size, 0);
        if (done > 0) {
            data += done;
            size -= (size_t)done;
        } else if (done == 0) {
            return ECONNRESET;
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}

static int ask(const lab_party *party, handshake *h)
{
    const lab_kem *kem = party->kem;
    lab_keygen(kem, h->request, h->ephemeral_secret, h->seeds[0]);
    if (party->exchange >= LAB_UAKE) {
        lab_encaps(kem, h->request + kem->public_size, h->shared[SERVER], party->peer_public,
                   h->seeds[1], NULL);
    }

    int error = transfer(party->socket, h->request, request_size(party), true);
    if (error == 0) {
        error = transfer(party->socket, h->response, response_size(party), false);
    }
    if (error != 0) {
        return error;
    }

    lab_decaps(kem, h->shared[EPHEMERAL], h->response, h->ephemeral_secret, NULL);
    if (party->exchange == LAB_AKE) {
        lab_decaps(kem, h->shared[CLIENT], h->response + kem->ciphertext_size, party->own_secret,
                   NULL);
    }
    return 0;
}

static int answer(const lab_party *party, handshake *h)
{
    const lab_kem *kem = party->kem;
    const int error = transfer(party->socket, h->request, request_size(party), false);
    if (error != 0) {
        return error;
    }

    if (party->exchange >= LAB_UAKE) {
        lab_decaps(kem, h->shared[SERVER], h->request + kem->public_size, party->own_secret, NULL);
    }
    lab_encaps(kem, h->response, h->shared[EPHEMERAL], h->request, h->seeds[0], NULL);
    if (party->exchange == LAB_AKE) {
        lab_encaps(kem, h->response + kem->ciphertext_size, h->shared[CLIENT], party->peer_public,
                   h->seeds[1], NULL);
    }
    return transfer(party->socket, h->response, response_size(party), true);
}

static uint64_t now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (uint64_t)time.tv_sec * 1000000000U + (uint64_t)time.tv_nsec;
}

static int run(const lab_party *party, int (*side)(const lab_party *, handshake *),
               lab_session *sessions, uint32_t count)
{
    if (party->kem->signer_public_size != 0 || party->exchange < LAB_KE ||
        party->exchange > LAB_AKE) {
        return EINVAL;
    }

    handshake h;
    int error = 0;
    for (uint32_t i = 0; i < count && error == 0; i++) {
        const uint64_t start = now();
        error = getentropy(h.seeds, sizeof h.seeds) == 0 ? side(party, &h) : errno;
        if (error == 0) {
            shake256(sessions[i].key, LAB_SHARED_SIZE, (const uint8_t *)h.shared,
                     party->exchange * sizeof h.shared[0]);
            sessions[i].nanoseconds = now() - start;
        }
    }
    crypto_wipe(&h, sizeof h);
    return error;
}

int lab_client(const lab_party *party, lab_session *sessions, uint32_t count)
{
    if ((party->exchange >= LAB_UAKE && party->peer_public == NULL) ||
        (party->exchange == LAB_AKE && party->own_secret == NULL)) {
        return EINVAL;
    }
    return run(party, ask, sessions, count);
}

int lab_server(const lab_party *party, lab_session *sessions, uint32_t count)
{
    if ((party->exchange >= LAB_UAKE && party->own_secret == NULL) ||
        (party->exchange == LAB_AKE && party->peer_public == NULL)) {
        return EINVAL;
    }
    return run(party, answer, sessions, count);
}
