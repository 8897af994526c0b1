/* Format 2's bodies in the secondary slot: a payload, a staged image or a backup. */
#ifndef ETS_PAYLOAD_STREAM_H
#define ETS_PAYLOAD_STREAM_H

#include "gate/links.h"
#include "payload/keystream.h"

/* Gives a body in plain. Each piece is authenticated in RAM before it is decrypted. Secret. */
typedef struct {
    ets_chain chain;
    ets_keystream keystream;
    const ets_shape *shape;
    uint8_t *piece; /* room for one of the chain's pieces */
    uint32_t held;  /* the offset after that piece; 0 for none */
} ets_stream_reader;

/* ETS_ERR_DIGEST if a piece is not genuine. */
ETS_MUST_CHECK ets_status ets_stream_read(ets_stream_reader *reader, uint32_t offset, uint8_t *out,
                                          size_t size);

/* The same, but what is not genuine reads as a filler: for a copy that must reach its end, and is
 * then checked. */
ETS_MUST_CHECK ets_status ets_stream_read_anyway(ets_stream_reader *reader, uint32_t offset,
                                                 uint8_t *out, size_t size);

/* Wipes the plain piece and the unmasked chunk. The reader stays open. */
void ets_stream_rest(ets_stream_reader *reader);

/* Encrypts a body that the device writes itself, and hashes the result. Secret. */
typedef struct {
    ets_keystream keystream;
    ets_keystream again;
    ets_note link; /* after what has been sealed */
    uint32_t total;
    uint8_t *piece;
} ets_stream_writer;

/* `writer` starts as zeros. */
void ets_stream_writer_open(ets_stream_writer *writer, ets_vault *vault, uint32_t number,
                            uint32_t total, void *piece);

/* Makes the `size` bytes in the writer's piece, which start at `offset`, fit to leave the chip.
 * `shape` and `shape_again` are two copies, found apart. The caller rechecks that the writer's link
 * has moved over all of them. */
ETS_MUST_CHECK ets_status ets_stream_seal(ets_stream_writer *writer, const ets_shape *shape,
                                          const ets_shape *shape_again, uint32_t offset,
                                          uint32_t size);

#endif
