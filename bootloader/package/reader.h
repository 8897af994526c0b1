/* A cursor over deterministic CBOR that reads each byte of its source once. What it hashes is
 * therefore what it returned, even from flash that changes between two reads.
 *
 * The first failure sticks: later calls read nothing and return zeros. So a grammar is written as
 * straight-line code, and `status` is tested at its end. */
#ifndef ETS_PACKAGE_READER_H
#define ETS_PACKAGE_READER_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "crypto/sha256.h"
#include "ets/source.h"

/* In the order of the major types. */
typedef enum {
    ETS_CBOR_UINT,
    ETS_CBOR_NEGATIVE, /* its argument n stands for -1 - n */
    ETS_CBOR_BYTES,
    ETS_CBOR_TEXT,
    ETS_CBOR_ARRAY,
    ETS_CBOR_MAP,
    ETS_CBOR_TAG,
    ETS_CBOR_NULL,
} ets_cbor_type;

typedef struct {
    const ets_source *source;
    uint32_t position; /* at most `end` */
    uint32_t end;
    ets_status status;
    ets_status malformed; /* what a wrong shape is called in the part being read */

    /* Where the bytes also go as they are read. Each may be NULL. */
    ets_sha256 *whole_hash;
    ets_sha256 *part_hash;
    uint8_t *copy;
    size_t copy_room;
} ets_reader;

/* Fails the reader unless `condition` holds. Returns whether the reader is still good. */
bool ets_require(ets_reader *reader, bool condition);

/* After a failure `out` is left as it was, or partly written. */
void ets_read_raw(ets_reader *reader, void *out, size_t size);

/* The argument of an item of the given type: a length, a count, a tag or a small number. */
uint32_t ets_read_head(ets_reader *reader, ets_cbor_type type);
uint64_t ets_read_uint64(ets_reader *reader);
int32_t ets_read_int(ets_reader *reader);
/* A byte string of exactly `size` bytes. */
void ets_read_bytes(ets_reader *reader, uint8_t *out, size_t size);

void ets_expect(ets_reader *reader, ets_cbor_type type, uint32_t argument);
void ets_expect_int(ets_reader *reader, int32_t value);

/* A run of integers from 0 to 255. */
void ets_expect_uints(ets_reader *reader, const uint8_t *values, size_t count);
#define ETS_EXPECT_UINTS(reader, ...)                    \
    do {                                                 \
        static const uint8_t values[] = {__VA_ARGS__};   \
        ets_expect_uints(reader, values, sizeof values); \
    } while (0)

/* A byte string that holds CBOR. ets_enter() returns where it ends; ets_leave() requires that its
 * contents ended there. */
uint32_t ets_enter(ets_reader *reader);
void ets_leave(ets_reader *reader, uint32_t end);

#endif
