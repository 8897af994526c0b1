#include "payload/veil.h"

ets_status ets_veil_make(ets_veil *veil)
{
    (void)veil;
    return ETS_OK;
}

void ets_veil_toggle(const ets_veil *veil, void *secret, size_t size)
{
    (void)veil, (void)secret, (void)size;
}
