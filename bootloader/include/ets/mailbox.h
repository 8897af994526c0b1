/* What the bootloader and stage 0 tell each other. docs/stored-formats.md gives the bytes, which
 * can never change: stage 0 cannot be replaced. */
#ifndef ETS_MAILBOX_H
#define ETS_MAILBOX_H

#include <stdint.h>

#include "ets/version.h"

#define ETS_ORDER_MAGIC 0x4f535445U /* "ETSO" */
#define ETS_ORDER_VERSION 1U

/* A plain bootloader in internal flash. */
typedef struct {
    uint32_t address;
    uint32_t size; /* a multiple of 32 */
    uint8_t digest[32];
} ets_bootloader_copy;

typedef struct {
    uint32_t magic;
    uint32_t format;
    ets_bootloader_copy new_copy;
    ets_bootloader_copy old_copy;
    /* Stage 0 has no use for these. */
    uint64_t sequence;
    ets_version version;
    uint8_t manifest_digest[32];
    uint8_t reserved[24];
    uint8_t check[32]; /* SHA-256 of all before it */
} ets_order;

_Static_assert(sizeof(ets_order) == 192, "the stored layout");

/* Each flag's offset in the mailbox. It is set if any of its bits is not erased. */
typedef enum {
    ETS_FLAG_ORDERED = 224,
    ETS_FLAG_STARTED = 256,
    ETS_FLAG_KEPT = 288,
    ETS_FLAG_FAILED = 320,
    ETS_FLAG_RESTORED = 352,
    ETS_FLAG_COPYING = 384, /* the first of 16, or of as many as the mailbox holds */
} ets_flag;

#define ETS_FLAG_SIZE 32U
#define ETS_FLAGS_END (ETS_FLAG_COPYING + 16 * ETS_FLAG_SIZE)

/* What each word of a flag holds, for an error's number or 0. */
#define ETS_FLAG_WORD(error) ((uint32_t)(error) + 256U * (255U - (uint32_t)(error)))

#endif
