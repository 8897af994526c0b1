/* Using a stored body piece by piece, when the flash may answer differently each time.
 *
 * A link is the state of SHA-256 after some bytes, and after the last byte it is the digest. One
 * pass that ends in the right digest vouches for every link on its way. A piece is then genuine if
 * it leads from its link to the next. A link is kept as a note, whose number is its offset. */
#ifndef ETS_GATE_LINKS_H
#define ETS_GATE_LINKS_H

#include "crypto/sha256.h"
#include "ets/port.h"
#include "store/note.h"

#define ETS_LINKS_MAX 66U /* a body of 256 KiB and its header */

/* The links before a run of pieces. A longer body takes more than one pass. */
typedef struct {
    uint32_t piece_size; /* a power of two, at least 64 */
    uint32_t first;      /* the offset of link[0] */
    uint32_t count;
    uint32_t link[ETS_ROOM_FOR(ETS_FORMAT_2, ETS_LINKS_MAX)][8];
} ets_links;

/* Empties `links`, which will start at offset `first`. */
static inline void ets_links_reset(ets_links *links, uint32_t piece_size, uint32_t first)
{
    links->piece_size = piece_size;
    links->first = first;
    links->count = 0;
}

/* Keeps the state of `hash`, if that is the next link and there is room. */
void ets_links_keep(ets_links *links, const ets_sha256 *hash);

/* Moves `link` over the next `size` bytes of a body of `total`. */
void ets_link_advance(ets_note *link, const void *data, uint32_t size, uint32_t total);

/* A body in flash, or the part of it between two trusted links. */
typedef struct {
    ets_area area;
    uint32_t base;
    uint32_t total;
    ets_note start; /* with the number 0, the body's start */
    ets_note end;
    ets_note reached; /* the link after the last piece that was read */
    ets_links *links; /* of this body, or empty */
    bool spoiled;     /* a piece has failed, and no other will be given */
} ets_chain;

/* Reads the piece at `offset` into `out`, which has room for a whole one. ETS_ERR_DIGEST if it is
 * not genuine. */
ETS_MUST_CHECK ets_status ets_chain_read(ets_chain *chain, uint32_t offset, uint8_t *out);

#endif
