/* The parser of docs/package-format.md and docs/format-2.md. It accepts those shapes and no other,
 * and trusts nothing: whether the fields are authentic is for the gate to say. */
#ifndef ETS_PACKAGE_PACKAGE_H
#define ETS_PACKAGE_PACKAGE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "crypto/sha256.h"
#include "ets/config.h"
#include "ets/source.h"
#include "ets/version.h"

#define ETS_HEADER_MAGIC 0x96f3b83dU
#define ETS_HEADER_SIZE 32U
#define ETS_KID_SIZE 32U
#define ETS_ENVELOPE_MAX (24U * 1024U)
#define ETS_SIGNATURES_MAX 4U
#define ETS_SIGNATURE_SIZE_MAX 4627U
#define ETS_CIPHERTEXT_SIZE_MAX 1568U
#define ETS_REVOCATIONS_MAX 8U
#define ETS_FLEET_DEPTH_MAX 24U
#define ETS_PATCHES_MAX 9U
#define ETS_IMAGES_MAX 4U
#define ETS_BOOTLOADER_TARGET 255U
#define ETS_NEW_ANCHORS_MAX 4U

/* MCUboot's image header. All targets are little-endian, so this is its layout. */
typedef struct {
    uint32_t magic;
    uint32_t payload; /* its number; MCUboot's load address */
    uint16_t header_size;
    uint16_t protected_tlv_size;
    uint32_t body_size;
    uint32_t flags;
    ets_version version;
    uint32_t format;
} ets_header;

_Static_assert(sizeof(ets_header) == ETS_HEADER_SIZE, "the header has no padding");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "stored formats are read as structs");

/* A later version gives a higher number. */
static inline uint64_t ets_version_order(const ets_version *version)
{
    const uint32_t high =
        (uint32_t)version->major << 24 | (uint32_t)version->minor << 16 | version->revision;

    return (uint64_t)high << 32 | version->build;
}

/* The sizes of a package's three parts. */
typedef struct {
    uint32_t header;
    uint32_t body;
    uint32_t tlvs;
} ets_shape;

static inline uint32_t ets_body_end(const ets_shape *shape)
{
    return shape->header + shape->body;
}

static inline uint32_t ets_package_size(const ets_shape *shape)
{
    return ets_body_end(shape) + shape->tlvs;
}

/* One way to send an image. Format 1 has only the full payload. */
typedef struct {
    uint8_t stored_digest[ETS_SHA256_SIZE];
    uint32_t stored_size; /* with its header; 0 if the manifest does not list it */
    uint16_t coding;      /* 0 for the full payload */
    uint16_t has_base;
    uint8_t base_digest[ETS_SHA256_SIZE];
} ets_payload;

/* An image's dependencies. A build for one image can meet none, and keeps no versions. */
typedef struct {
    uint32_t images; /* bit n for image n */
    ets_version least[ETS_IMAGES];
} ets_needs;

/* How an anchor starts in a manifest, and in the state area. Its raw key follows. */
typedef struct {
    int32_t alg;
    uint8_t kid[ETS_KID_SIZE];
    uint32_t key_size;
} ets_new_anchor;

/* What the installer needs to know of a package. */
typedef struct {
    ets_header header;
    ets_shape shape;
    uint32_t encrypted;
    uint64_t sequence;
    uint8_t image_digest[ETS_SHA256_SIZE];
    ets_payload payload; /* the one that the package carries */
    uint8_t iv[16];
    uint8_t wrapped_key[40];
    uint32_t image_header_size; /* as installed; only a patch's `shape` differs */
    uint32_t image_size;
    uint32_t target;
    ets_needs needs;
} ets_fields;

static inline bool ets_is_format_2(const ets_fields *fields)
{
    return ETS_FORMAT_2 && fields->header.format == 2;
}

static inline bool ets_is_patch(const ets_fields *fields)
{
    return ETS_FORMAT_2 && fields->header.payload != 0;
}

static inline bool ets_is_bootloader(const ets_fields *fields)
{
    return ETS_SELF_UPDATE && fields->target == ETS_BOOTLOADER_TARGET;
}

/* The header and the shape that a patch's image has once it is installed. */
ets_header ets_installed_header(const ets_fields *fields);
ets_shape ets_installed_shape(const ets_fields *fields);

typedef struct {
    int32_t alg;
    uint8_t kid[ETS_KID_SIZE];
    uint8_t message[112]; /* COSE's Sig_structure */
    size_t message_size;
    uint8_t bytes[ETS_SIGNATURE_SIZE_MAX];
    size_t size;
} ets_signature;

typedef struct {
    int32_t alg;
    uint8_t kid[ETS_KID_SIZE];
    uint8_t ciphertext[ETS_CIPHERTEXT_SIZE_MAX];
    size_t ciphertext_size;
} ets_recipient;

typedef struct {
    uint32_t depth; /* 0 unless the package is a fleet's */
    uint32_t index;
    uint8_t root[ETS_SHA256_SIZE];
    uint8_t leaf[ETS_SHA256_SIZE]; /* computed from the recipient as it was read */
    uint8_t siblings[ETS_FLEET_DEPTH_MAX][ETS_SHA256_SIZE];
} ets_fleet_proof;

/* What only the gate and kem/ need. */
typedef struct {
    uint8_t digest[ETS_SHA256_SIZE]; /* computed from the manifest as it was read */
    uint8_t vendor_id[16];
    uint8_t class_id[16];
    uint32_t revocations;
    uint8_t revoked[ETS_REVOCATIONS_MAX][ETS_KID_SIZE];
    ets_recipient recipient;
    ets_fleet_proof fleet;
    ets_payload payloads[ETS_ROOM_FOR(ETS_FORMAT_2, 1 + ETS_PATCHES_MAX)]; /* by number */
    uint32_t new_anchor_count;
    uint32_t new_anchors_at; /* their offset in the TLV area */
    ets_new_anchor new_anchors[ETS_ROOM_FOR(ETS_ADD_TRUST, ETS_NEW_ANCHORS_MAX)];
} ets_manifest;

typedef struct {
    ets_fields fields;
    uint8_t signed_digest[ETS_SHA256_SIZE]; /* what the signatures cover */
    /* The signatures come first, and each is handed over before the next is read. */
    union {
        ets_signature signature;
        ets_manifest manifest;
    };
} ets_package;

/* Any result but ETS_OK ends the parse with that result. */
typedef ets_status ets_signature_handler(void *context, const ets_signature *signature);

/* Reads the 32-byte header and then the TLV area, each byte once, and feeds the TLV area to `hash`
 * unless that is NULL. On success the package lies within the source's limit. On failure
 * `fields.header` is what was read of it, or zeros. */
ETS_MUST_CHECK ets_status ets_package_parse(ets_package *package, const ets_source *source,
                                            ets_sha256 *hash, ets_signature_handler *handler,
                                            void *context);

/* The image digest that a package's first TLV states. It reads and checks nothing after that. */
ETS_MUST_CHECK ets_status ets_package_stated_digest(uint8_t digest[ETS_SHA256_SIZE],
                                                    const ets_source *source);

/* `data` is `size` bytes from `offset` in a package. Overwrites those that state the three parts'
 * sizes with `shape`'s, so that the parser takes for the TLV area what `shape` does, and no more.
 */
void ets_shape_impose(const ets_shape *shape, uint32_t offset, uint8_t *data, size_t size);

/* Feeds bytes `from` to `to` of a source to `hash`. They may be plain firmware. */
ETS_MUST_CHECK ets_status ets_source_hash(ets_sha256 *hash, const ets_source *source, uint32_t from,
                                          uint32_t to);

/* SHA-256 of all of a source. */
ETS_MUST_CHECK ets_status ets_source_digest(uint8_t digest[ETS_SHA256_SIZE],
                                            const ets_source *source);

#endif
