#include "gate/links.h"

#include <string.h>

#include "crypto/secure.h"
#include "store/flash.h"

static void keep(ets_links *links, const void *state, uint32_t offset)
{
    if (offset == links->first + links->count * links->piece_size &&
        links->count < sizeof links->link / sizeof links->link[0]) {
        memcpy(links->link[links->count++], state, sizeof links->link[0]);
    }
}

void ets_links_keep(ets_links *links, const ets_sha256 *hash)
{
    keep(links, hash->state, hash->length);
}

void ets_link_advance(ets_note *link, const void *data, uint32_t size, uint32_t total)
{
    ets_sha256 hash;

    ets_sha256_init(&hash);
    if (link->number != 0) {
        memcpy(hash.state, link->value, sizeof hash.state);
        hash.length = link->number;
    }
    ets_sha256_update(&hash, data, size);
    link->number = hash.length;
    memcpy(link->value, hash.state, sizeof hash.state);
    if (hash.length == total) {
        ets_sha256_final(&hash, link->value);
    }
    ets_wipe(&hash, sizeof hash); /* a device without a key hashes plain firmware here */
}

/* Reads the piece after `link`, and moves that over it. */
static ets_status pass_piece(const ets_chain *chain, ets_note *link, uint8_t *out)
{
    const uint32_t size = ets_min(chain->links->piece_size, chain->end.number - link->number);

    ETS_TRY(ets_flash_read_anyway(chain->area, chain->base + link->number, out, size));
    ets_link_advance(link, out, size, chain->total);
    return ETS_OK;
}

static ets_status compare(const ets_note *link, const void *expected)
{
    if (!ets_equal(link->value, expected, sizeof link->value)) {
        return ETS_ERR_DIGEST;
    }
    return ets_recheck((uint32_t)memcmp(link->value, expected, sizeof link->value), 0);
}

/* Hashes from the start to the end, and keeps the links from `offset` on. */
static ets_status find_links(const ets_chain *chain, uint32_t offset, uint8_t *buffer)
{
    ets_note link = chain->start;

    ets_links_reset(chain->links, chain->links->piece_size, offset);
    while (link.number < chain->end.number) {
        keep(chain->links, link.value, link.number);
        ETS_TRY(pass_piece(chain, &link, buffer));
    }
    return compare(&link, chain->end.value);
}

static ets_status read_once(ets_chain *chain, uint32_t offset, uint8_t *out)
{
    const ets_links *links = chain->links;
    const bool last = chain->end.number - offset <= links->piece_size;
    uint32_t index = (offset - links->first) / links->piece_size; /* huge before the first */

    if (index + !last >= links->count) {
        ETS_TRY(find_links(chain, offset, out));
        index = 0;
    }
    ets_note link = {.number = offset};

    memcpy(link.value, links->link[index], sizeof link.value);
    ETS_TRY(pass_piece(chain, &link, out));
    ETS_TRY(compare(&link, last ? (const void *)chain->end.value : links->link[index + 1]));
    chain->reached = link;
    return ETS_OK;
}

ets_status ets_chain_read(ets_chain *chain, uint32_t offset, uint8_t *out)
{
    ets_status status = ETS_ERR_DIGEST;

    if (chain->spoiled || offset < chain->start.number || offset >= chain->end.number) {
        return status;
    }
    for (unsigned attempt = 0; attempt < ETS_ATTEMPTS && status == ETS_ERR_DIGEST; attempt++) {
        status = read_once(chain, offset, out);
        if (status != ETS_OK) {
            chain->links->count = 0; /* a pass that failed vouches for none */
        }
    }
    chain->spoiled = status == ETS_ERR_DIGEST;
    return status;
}
