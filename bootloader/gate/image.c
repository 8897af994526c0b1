/* The image may be a decryption that an outsider has tampered with. So the time taken here does not
 * depend on its bytes, and the buffers are wiped. */
#include "gate/image.h"

#include <string.h>

#include "crypto/secure.h"

#define BLOCK_SIZE 64U
#define PIECE_SIZE 1024U

typedef struct {
    uint32_t bytes[PIECE_SIZE / 4];
    uint32_t echo[PIECE_SIZE / 4];
} piece_buffers;

static uint32_t image_size(const ets_header *header)
{
    return header->header_size + header->body_size;
}

static ets_status read_image(const ets_source *source, const ets_header *header, uint32_t offset,
                             void *out, uint32_t size)
{
    ETS_TRY(source->read(source, offset, out, size));
    if (offset == 0) {
        memcpy(out, header, sizeof *header);
    }
    return ETS_OK;
}

static ets_status hash_piece(ets_sha256 *hash, const ets_sources *sources, const ets_header *header,
                             uint32_t size, piece_buffers *piece)
{
    ETS_TRY(read_image(sources->first, header, hash->length, piece->bytes, size));
    ets_sha256_update_echo(hash, piece->bytes, size, sources->second != NULL ? piece->echo : NULL);
    if (sources->second == NULL) {
        return ETS_OK;
    }
    ETS_TRY(read_image(sources->second, header, hash->length - size, piece->bytes, size));
    return memcmp(piece->bytes, piece->echo, size) == 0 ? ETS_OK : ETS_ERR_DIGEST;
}

ets_status ets_image_hash(ets_sha256 *hash, const ets_sources *sources, const ets_header *header,
                          ets_links *links)
{
    const uint32_t end = image_size(header) / BLOCK_SIZE * BLOCK_SIZE;
    piece_buffers piece;
    ets_status status = ETS_OK;

    ets_sha256_init(hash);
    for (;;) {
        const uint32_t rest = end - hash->length;

        if (ETS_FORMAT_2 && links != NULL) {
            ets_links_keep(links, hash);
        }
        if (status != ETS_OK || hash->length >= end) {
            break;
        }
        status = hash_piece(hash, sources, header, rest < PIECE_SIZE ? rest : PIECE_SIZE, &piece);
    }
    ets_wipe(&piece, sizeof piece);
    return status;
}

ets_status ets_image_check(const ets_sha256 *hash, const ets_source *source,
                           const ets_header *header, const uint8_t digest[ETS_SHA256_SIZE])
{
    const uint32_t size = image_size(header) % BLOCK_SIZE;
    ets_sha256 rest = *hash;
    uint8_t bytes[BLOCK_SIZE] = {0};
    const ets_status status =
        size == 0 ? ETS_OK : read_image(source, header, image_size(header) - size, bytes, size);

    /* Even after a failed read, since finishing is what wipes the copy. */
    ets_sha256_update(&rest, bytes, size);
    ets_sha256_final(&rest, bytes);
    const bool equal = ets_equal(bytes, digest, ETS_SHA256_SIZE);

    ets_wipe(bytes, sizeof bytes);
    ETS_TRY(status);
    return equal ? ETS_OK : ETS_ERR_DIGEST;
}
