#include "payload/stream.h"

#include <string.h>

/* Stands in for a spoiled piece. An image would still pass its digest if the piece was just that,
 * and so tell an outsider where it has such bytes. Hence a byte that nothing pads with. */
#define FILLER 0x97

static ets_status load(ets_stream_reader *reader, uint32_t start, uint32_t size)
{
    reader->held = 0;
    ETS_TRY(ets_chain_read(&reader->chain, start, reader->piece));
    /* Only a piece that has passed moves this link. */
    ETS_RECHECK(reader->chain.reached.number, ets_min(start + size, reader->chain.end.number));
    (void)ets_keystream_apply(&reader->keystream, reader->shape, start, reader->piece,
                              reader->chain.reached.number - start);
    reader->held = start + size;
    return ETS_OK;
}

ets_status ets_stream_read(ets_stream_reader *reader, uint32_t offset, uint8_t *out, size_t size)
{
    const uint32_t piece_size = reader->chain.links->piece_size;
    const uint32_t end = offset + (uint32_t)size;

    while (offset < end) {
        const uint32_t start = offset & ~(piece_size - 1);
        const uint32_t count = ets_min(end, start + piece_size) - offset;

        if (reader->held != start + piece_size) {
            ETS_TRY(load(reader, start, piece_size));
        }
        memcpy(out, &reader->piece[offset - start], count);
        out += count;
        offset += count;
    }
    return ETS_OK;
}

ets_status ets_stream_read_anyway(ets_stream_reader *reader, uint32_t offset, uint8_t *out,
                                  size_t size)
{
    const ets_status status = ets_stream_read(reader, offset, out, size);

    if (status != ETS_ERR_DIGEST) {
        return status;
    }
    memset(out, FILLER, size);
    return ETS_OK;
}

void ets_stream_rest(ets_stream_reader *reader)
{
    ets_wipe(reader->piece, reader->chain.links->piece_size);
    ets_keystream_rest(&reader->keystream);
    reader->held = 0;
}

void ets_stream_writer_open(ets_stream_writer *writer, ets_vault *vault, uint32_t number,
                            uint32_t total, void *piece)
{
    ets_keystream_open(&writer->keystream, vault, ETS_KEY_OWN, ETS_KEYS_TO_WRITE, number);
    ets_keystream_open(&writer->again, vault, ETS_KEY_OWN_AGAIN, ETS_KEYS_TO_CHECK, number);
    writer->total = total;
    writer->piece = piece;
}

/* A fault could leave bytes plain, or put a weak or a used keystream over them. So a second
 * keystream, from its own copy of the key, must turn them back into what they were. */
ets_status ets_stream_seal(ets_stream_writer *writer, const ets_shape *shape,
                           const ets_shape *shape_again, uint32_t offset, uint32_t size)
{
    const uint32_t plain =
        ets_keystream_apply(&writer->keystream, shape, offset, writer->piece, size);
    const uint32_t again =
        ets_keystream_peek(&writer->again, shape_again, writer->link.number, writer->piece, size);

    ETS_RECHECK(again, plain);
    ETS_TRY(ets_vault_check(writer->again.vault)); /* blank RAM has two equal keys too */
    ets_link_advance(&writer->link, writer->piece, size, writer->total);
    return ETS_OK;
}
