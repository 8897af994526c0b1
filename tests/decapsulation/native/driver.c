/* Runs the command in argv[1] on each request from standard input. A request is a few fields, each
 * a 32-bit size and that many bytes, and the first is what the entropy source will give. Every
 * field gets a block of exactly its size, so that ASan sees any read past it. */
#include <sanitizer/asan_interface.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ets/port.h"
#include "kem/compress.h"
#include "kem/kem.h"
#include "kem/keygen.h"
#include "masking/entropy.h"

typedef struct {
    void *bytes;
    uint32_t size;
} field;

static field request[4];
static size_t entropy_used;
static uint32_t key_requests;
static bool key_is_open;

const void *ets_port_key(void)
{
    key_requests++;
    key_is_open = true;
    ASAN_UNPOISON_MEMORY_REGION(request[1].bytes, request[1].size);
    return request[1].bytes;
}

/* ASan stands in for the MPU. */
void ets_port_hide_key(void)
{
    key_is_open = false;
    ASAN_POISON_MEMORY_REGION(request[1].bytes, request[1].size);
}

/* A source of one byte claims success and writes nothing. */
ets_status ets_port_entropy(uint8_t *out, size_t size)
{
    if (request[0].size == 1) {
        return ETS_OK;
    }
    if (size > request[0].size - entropy_used) {
        return ETS_ERR_ENTROPY;
    }
    memcpy(out, (const uint8_t *)request[0].bytes + entropy_used, size);
    entropy_used += size;
    return ETS_OK;
}

static void require(bool condition)
{
    if (!condition) {
        abort();
    }
}

static void reply(const void *bytes, size_t size)
{
    require(fwrite(bytes, 1, size, stdout) == size);
}

/* Key area, token and ciphertext; gives the status, the requests for the key, and the secrets. */
static void decapsulate(void)
{
    ets_kem_secrets secrets;
    memset(&secrets, 0xee, sizeof secrets);
    const uint32_t status =
        ets_kem_decapsulate(&secrets, request[2].bytes, request[3].bytes, request[3].size);
    require(!key_is_open);
    reply(&status, sizeof status);
    reply(&key_requests, sizeof key_requests);
    reply(&secrets, sizeof secrets);
}

static void reply_from_sink(ets_key_sink *sink, const void *bytes, size_t size)
{
    (void)sink;
    reply(bytes, size);
}

/* An ets_key_seed; gives a cell of the key area and one of the identity area, without seals. */
static void keygen(void)
{
    ets_keygen(&(ets_key_sink){reply_from_sink}, request[1].bytes);
}

static void nonce(void)
{
    uint8_t out[16] = {0};
    const uint32_t status = ets_entropy_extract(out, 16);
    reply(&status, sizeof status);
    reply(out, sizeof out);
}

/* The shares of w; gives the message. */
static void compress(void)
{
    ets_masks masks;
    ets_compressor compressor = {0};
    ets_masked_bytes message;
    uint8_t out[32];

    require(ets_masks_seed(&masks) == ETS_OK);
    const uint32_t *w = request[1].bytes;
    for (size_t i = 0; i < ETS_SHARES; i++) {
        ets_compress_share(&compressor, i, &w[i * ETS_COEFFICIENTS], &masks);
    }
    ets_compress_finish(&message, &compressor, &masks);
    ets_unmask(out, ets_shares_of(&message, 0));
    reply(out, sizeof out);
}

/* A count and a number of shuffles; gives each order. */
static void shuffle(void)
{
    ets_masks masks;
    require(ets_masks_seed(&masks) == ETS_OK);
    const uint32_t *numbers = request[1].bytes;
    for (uint32_t i = 0; i < numbers[1]; i++) {
        reply(ets_shuffle(&masks, numbers[0]), numbers[0]);
    }
}

/* Some counts; gives that many masks for each. */
static void take(void)
{
    ets_masks masks;
    require(ets_masks_seed(&masks) == ETS_OK);
    const uint8_t *counts = request[1].bytes;
    for (uint32_t i = 0; i < request[1].size; i++) {
        reply(ets_masks_take(&masks, counts[i]), counts[i] * sizeof(uint32_t));
    }
}

/* Some counts; gives the generator's whole state after seeding, and after taking each. */
static void states(void)
{
    ets_masks masks = {0};
    require(ets_masks_seed(&masks) == ETS_OK);
    reply(&masks, sizeof masks);
    const uint8_t *counts = request[1].bytes;
    for (uint32_t i = 0; i < request[1].size; i++) {
        (void)ets_masks_take(&masks, counts[i]);
        reply(&masks, sizeof masks);
    }
}

static bool read_request(size_t fields)
{
    for (field *next = request; next != &request[fields]; next++) {
        if (fread(&next->size, sizeof next->size, 1, stdin) != 1) {
            return false;
        }
        free(next->bytes);
        next->bytes = malloc(next->size);
        require(fread(next->bytes, 1, next->size, stdin) == next->size);
    }
    entropy_used = 0;
    key_requests = 0;
    return true;
}

int main(int argc, char **argv)
{
    static const struct {
        const char *name;
        size_t fields;
        void (*run)(void);
    } commands[] = {
        {"decapsulate", 4, decapsulate}, {"nonce", 1, nonce}, {"compress", 2, compress},
        {"shuffle", 2, shuffle},         {"take", 2, take},   {"states", 2, states},
        {"keygen", 2, keygen},
    };

    for (size_t i = 0; argc == 2 && i < sizeof commands / sizeof commands[0]; i++) {
        if (strcmp(argv[1], commands[i].name) == 0) {
            while (read_request(commands[i].fields)) {
                commands[i].run();
            }
            return 0;
        }
    }
    return 2;
}
