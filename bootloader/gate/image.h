/* The digest of a package's header and body. They are too long to hash in every pass of the gate,
 * so the passes share the hash of the whole blocks, and that is checked in a cheaper way. */
#ifndef ETS_GATE_IMAGE_H
#define ETS_GATE_IMAGE_H

#include "gate/links.h"
#include "package/package.h"

/* Two ways to the same bytes. The caller sets them up separately, so that no single fault can
 * point both at a genuine copy elsewhere. Where that would do no harm, `second` may be NULL. */
typedef struct {
    const ets_source *first;
    const ets_source *second;
} ets_sources;

/* Starts `hash` on the image's whole blocks, read from the first source. What the hash took in is
 * compared with the second source, and a difference is ETS_ERR_DIGEST. `header` gives the sizes,
 * and stands for the first 32 bytes, whatever the sources hold there now. `links` may be NULL. */
ETS_MUST_CHECK ets_status ets_image_hash(ets_sha256 *hash, const ets_sources *sources,
                                         const ets_header *header, ets_links *links);

/* Finishes a copy of `hash` with the rest of the image. ETS_OK if that gives `digest`. */
ETS_MUST_CHECK ets_status ets_image_check(const ets_sha256 *hash, const ets_source *source,
                                          const ets_header *header,
                                          const uint8_t digest[ETS_SHA256_SIZE]);

#endif
