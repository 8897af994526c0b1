/* The productions of manifests/etsboot.cddl that the parser's files share. */
#ifndef ETS_PACKAGE_GRAMMAR_H
#define ETS_PACKAGE_GRAMMAR_H

#include "package/package.h"
#include "package/reader.h"

/* COSE header parameters. */
enum {
    COSE_ALG = 1,
    COSE_KID = 4,
    COSE_IV = 5,
};

void ets_read_envelope(ets_reader *reader, ets_package *package, ets_signature_handler *handler,
                       void *context);
void ets_read_manifest(ets_reader *reader, ets_package *package);
void ets_read_encryption_info(ets_reader *reader, ets_package *package);
void ets_read_fleet_record(ets_reader *reader, ets_package *package);

/* <<[-16, digest]>> */
void ets_read_digest(ets_reader *reader, uint8_t digest[ETS_SHA256_SIZE]);

#endif
