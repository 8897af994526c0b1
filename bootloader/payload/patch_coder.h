/* The entropy coding of a patch: a binary range decoder, and the model that gives it each bit's
 * probability. The model is logistic regression on four hashed contexts, learnt while decoding. */
#ifndef ETS_PAYLOAD_PATCH_CODER_H
#define ETS_PAYLOAD_PATCH_CODER_H

#include <stdbool.h>
#include <stdint.h>

#include "ets/source.h"

#define ETS_PATCH_CONTEXTS 4U
#define ETS_PATCH_FETCH 64U /* bytes of the stream that are read at a time */

/* What a symbol means. Each kind learns apart from the others. */
typedef enum {
    ETS_PATCH_QUIET,
    ETS_PATCH_CHANGED,
    ETS_PATCH_OPERATION,
    ETS_PATCH_HIGH,
    ETS_PATCH_LOW,
    ETS_PATCH_ADJUSTMENT,
    ETS_PATCH_SLOT,
    ETS_PATCH_MOVE,
    ETS_PATCH_DISTANCE,
    ETS_PATCH_GAP,
    ETS_PATCH_SHIFT,
    ETS_PATCH_KINDS
} ets_patch_kind;

typedef struct {
    /* The first error. Decoding goes on after it with harmless values, and no source is read, so
     * that a caller need only look at the end. */
    ets_status status;
    uint32_t range;
    uint32_t code;

    int8_t *weights; /* logarithms of odds, in 1/32 of a bit */
    uint32_t weight_count;
    uint32_t keys[ETS_PATCH_CONTEXTS]; /* of the present symbol's contexts */
    uint32_t rate;                     /* at which it is learnt: 20 to 84 */
    uint32_t carry;                    /* what rounding has kept from the weights so far */
    uint32_t symbols[ETS_PATCH_KINDS]; /* how many there have been of each kind */

    const ets_source *stream;
    uint32_t used;    /* bytes of it; never more than its limit */
    uint32_t fetched; /* bytes that have been read; UINT32_MAX after the last */
    uint8_t ring[2 * ETS_PATCH_FETCH];
} ets_patch_coder;

/* Records `cause`, unless there was an error before. */
void ets_patch_fail(ets_patch_coder *coder, ets_status cause);

/* Reads on in the stream. False after any error. */
bool ets_patch_fetch(ets_patch_coder *coder);

/* Call it between symbols, and stop at once if it is false. An outsider can make a read fail. In
 * the middle of a symbol, the time to finish that would tell them something of the patch. */
static inline bool ets_patch_read_ahead(ets_patch_coder *coder)
{
    return coder->fetched - coder->used > ETS_PATCH_FETCH || ets_patch_fetch(coder);
}

/* The stream's next byte. To ask for one past its end is an error. */
uint32_t ets_patch_byte(ets_patch_coder *coder);

/* Begins range decoding at the next byte. There are 1 to 65,536 weights, all zero. */
void ets_patch_start(ets_patch_coder *coder, int8_t *weights, uint32_t weight_count);

/* Begins a symbol, with contexts below 2^18. One of the next three functions then decodes it. */
void ets_patch_symbol(ets_patch_coder *coder, ets_patch_kind kind, uint32_t first, uint32_t second,
                      uint32_t third, uint32_t fourth);

/* One bit. `node`, below 256, tells it from the symbol's other bits. */
uint32_t ets_patch_bit(ets_patch_coder *coder, uint32_t node);

/* A value of `width` bits, 1 to 8. */
uint32_t ets_patch_bits(ets_patch_coder *coder, unsigned width);

/* A signed number, modulo 2^32, in at most 38 bits. */
uint32_t ets_patch_number(ets_patch_coder *coder);

/* A whole symbol: a number whose contexts, but for the first, are 0. */
uint32_t ets_patch_simple_number(ets_patch_coder *coder, ets_patch_kind kind, uint32_t context);

#endif
