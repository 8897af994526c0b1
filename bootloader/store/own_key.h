/* Which key is the device's: the one that the identity names, or one that it has made itself.
 * docs/stored-formats.md gives the bytes of the second kind. */
#ifndef ETS_STORE_OWN_KEY_H
#define ETS_STORE_OWN_KEY_H

#include <string.h>

#include "ets/config.h"
#include "store/identity.h"

#if ETS_KEM == ETS_ALG_ML_KEM_1024
#define ETS_PUBLIC_KEY_SIZE 1568U
#elif ETS_KEM == ETS_ALG_X_WING
#define ETS_PUBLIC_KEY_SIZE 1216U
#else
#define ETS_PUBLIC_KEY_SIZE 1184U
#endif

/* Both halves of a key are padded to whole blocks. */
#define ETS_KEY_BLOCK 256U
#define ETS_IN_KEY_BLOCKS(size) (((size) + ETS_KEY_BLOCK - 1) / ETS_KEY_BLOCK * ETS_KEY_BLOCK)

/* A cell of the identity area: the public key and its kid, and then the seals. The first seal says
 * that the key was stored whole, and from the second on the key is in use. There are more because a
 * write that a power cut has left weak can read as whole at first, and as torn later. */
#define ETS_SEAL_WORD 0x47535445U /* "ETSG" */
#define ETS_SEAL_SIZE 32U
#define ETS_SEALS 8U
#define ETS_FEWEST_SEALS 2U
#define ETS_ENOUGH_SEALS 4U /* with fewer, a boot adds the rest */
#define ETS_SEALS_OFFSET ETS_IN_KEY_BLOCKS(ETS_PUBLIC_KEY_SIZE + ETS_KID_SIZE)
#define ETS_PUBLIC_CELL_SIZE (ETS_SEALS_OFFSET + ETS_SEALS * ETS_SEAL_SIZE)

typedef struct {
    const uint8_t *kid; /* a key that was made here has its public half directly before this */
    uint32_t cell;
    uint32_t seals; /* ETS_ENOUGH_SEALS for a provisioned one */
} ets_own_key;

/* Only with ETS_KEY_ON_DEVICE. It fails only if the flash does. */
ETS_MUST_CHECK ets_status ets_own_key_find(ets_own_key *own);

/* ETS_ERR_RECIPIENT unless the device has a key with this kid. */
static inline ets_status ets_check_own_kid(const ets_identity *identity, const uint8_t *kid)
{
    ets_own_key own;

    if (!ETS_KEY_ON_DEVICE) {
        return memcmp(kid, identity->device_kid, ETS_KID_SIZE) == 0 ? ETS_OK : ETS_ERR_RECIPIENT;
    }
    ETS_TRY(ets_own_key_find(&own));
    return own.seals >= ETS_FEWEST_SEALS && memcmp(kid, own.kid, ETS_KID_SIZE) == 0
               ? ETS_OK
               : ETS_ERR_RECIPIENT;
}

#endif
