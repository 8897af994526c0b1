/* What an application can learn of the device key. */
#include "store/own_key.h"

#include "ets/app.h"

const uint8_t *ets_device_kid(void)
{
    static const uint8_t none[ETS_KID_SIZE];
    ets_own_key own;

    if (!ETS_KEY_ON_DEVICE) {
        return ((const ets_identity *)ets_port_identity())->device_kid;
    }
    return ets_own_key_find(&own) == ETS_OK && own.seals >= ETS_FEWEST_SEALS ? own.kid : none;
}

ets_status ets_device_public_key(ets_device_key *key)
{
    const ets_identity *identity = ets_port_identity();
    ets_own_key own;

    *key = (ets_device_key){0};
    ETS_TRY(ets_identity_check(identity));
    if (!ETS_KEY_ON_DEVICE || identity->version != ETS_IDENTITY_WITH_CELLS) {
        return ETS_ERR_KEY;
    }
    ETS_TRY(ets_own_key_find(&own));
    if (own.seals < ETS_FEWEST_SEALS) {
        return ETS_ERR_KEY;
    }
    *key = (ets_device_key){ETS_KEM, own.kid - ETS_PUBLIC_KEY_SIZE, ETS_PUBLIC_KEY_SIZE};
    return ETS_OK;
}
