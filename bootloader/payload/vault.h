/* Format 2's keys, which stay in shares from the decapsulation until they are wiped.
 * docs/format-2.md derives them. vault_none.c, for a device without a key, has none. */
#ifndef ETS_PAYLOAD_VAULT_H
#define ETS_PAYLOAD_VAULT_H

#include "gate/gate.h"
#include "masking/masked_hash.h"
#include "store/flash.h"

#define ETS_CHUNK_KEYS 4U /* from one masked hash */

/* Where each key is in a share's row, in lanes. */
typedef enum {
    ETS_KEY_CONTENT = 0,
    ETS_KEY_RECEIPT = 4,
    ETS_KEY_OWN = 8,        /* of the backup and of the staged image */
    ETS_KEY_OWN_AGAIN = 12, /* the same key, derived apart */
    ETS_KEYS_TO_READ = 16,  /* these three hold the chunk keys of one keystream each */
    ETS_KEYS_TO_WRITE = 32,
    ETS_KEYS_TO_CHECK = 48,
    ETS_KEYS_END = 64
} ets_key_place;

/* A key's first and last shares are too far apart for one write to take both, whatever part of RAM
 * a fault makes it take. */
#define ETS_VAULT_ROW (ETS_SHARES == 2 ? ETS_COPY_SIZE / sizeof(ets_lane) : ETS_KEYS_END)

typedef struct {
    ets_lane
        lanes[ETS_ROOM_FOR(ETS_FORMAT_2 && ETS_KEM != ETS_ALG_NONE, ETS_SHARES *ETS_VAULT_ROW)];
    ets_saved_masks masks;
    uint32_t seal;
} ets_vault;

/* Decapsulates what the gate has passed, unwraps the content key, and derives `journal`'s keys. */
ETS_MUST_CHECK ets_status ets_vault_open(ets_vault *vault, const ets_verdict *verdict,
                                         const ets_package *package, const ets_journal *journal);

/* A hardened check that the vault is open. */
ETS_MUST_CHECK ets_status ets_vault_check(const ets_vault *vault);

/* Puts chunk keys 4 * group to 4 * group + 3 of a keystream at `out`, in shares. */
void ets_vault_derive(ets_vault *vault, ets_key_place out, ets_key_place key, uint8_t number,
                      uint32_t group);

/* Unmasks one of those four. The caller wipes it. */
void ets_vault_chunk_key(uint8_t key[32], ets_vault *vault, ets_key_place keys, uint32_t index);

/* Unmasks the receipts for ETS_ACTION_INSTALLED or ETS_ACTION_REVERTED, as their note has them. */
void ets_vault_receipts(ets_note *note, ets_vault *vault, ets_action action,
                        const uint8_t manifest_digest[ETS_SHA256_SIZE]);

#endif
