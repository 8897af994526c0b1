/* The productions of manifests/etsboot*.cddl that the parser's files share. */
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

enum { /* commands, and their reporting policies */
    CHECK_VENDOR = 1,
    CHECK_CLASS = 2,
    CHECK_IMAGE = 3,
    SET_COMPONENT = 12,
    TRY_EACH = 15,
    SET_PARAMETERS = 20,
    COPY = 22,
    RUN = 23,
    RUN_SEQUENCE = 32,
    REPORT_FAILURE = 2,
    REPORT_ALL = 15,
};

enum { /* parameters */
    VENDOR_ID = 1,
    CLASS_ID = 2,
    IMAGE_DIGEST = 3,
    IMAGE_SIZE = 14,
    ENCRYPTION_INFO = 19,
    SOURCE_COMPONENT = 22,
    REVOKE = -300,
    PLAIN_PREFIX = -301,
    CODING = -302,
    BASE_DIGEST = -303,
    DEPENDENCIES = -304,
    NEW_ANCHORS = -305,
};

void ets_read_envelope(ets_reader *reader, ets_package *package, ets_signature_handler *handler,
                       void *context);
void ets_read_manifest(ets_reader *reader, ets_package *package);
void ets_read_payloads(ets_reader *reader, ets_package *package);
void ets_read_later_parameters(ets_reader *reader, ets_package *package, uint32_t count);
void ets_read_encryption_info(ets_reader *reader, ets_package *package);
void ets_read_fleet_record(ets_reader *reader, ets_package *package);

/* <<[-16, digest]>> */
void ets_read_digest(ets_reader *reader, uint8_t digest[ETS_SHA256_SIZE]);

/* 3: <<[-16, digest]>>, 14: size. Returns the size. */
uint32_t ets_read_digest_and_size(ets_reader *reader, uint8_t digest[ETS_SHA256_SIZE]);

#endif
