/* As much of a port as kem/ needs. etslab.leakage.device supplies the key and the entropy. */
#include "ets/port.h"
#include "ets/config.h"

static const ets_build_record record = {
    ETS_BUILD, .geometry = {.area = {[ETS_AREA_KEY] = {.address = 0x100000, .size = 0x5000}}}};

const void *ets_port_key(void)
{
    /* Read at run time, which keeps the record in the binary. */
    const volatile ets_build_record *kept = &record;
    return (const void *)(uintptr_t)kept->geometry.area[ETS_AREA_KEY].address;
}

ets_status ets_port_entropy(uint8_t *out, size_t size)
{
    (void)out;
    (void)size;
    return ETS_ERR_ENTROPY;
}
