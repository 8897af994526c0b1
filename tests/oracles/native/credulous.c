/* Decrypts a piece even if it has changed since the gate hashed it. */
#include "gate/links.h"
#include "store/flash.h"

/* The linker's --wrap gives these their names. */
ets_status careful_read(ets_chain *chain, uint32_t offset,
                        uint8_t *out) __asm__("__real_ets_chain_read");
ets_status credulous_read(ets_chain *chain, uint32_t offset,
                          uint8_t *out) __asm__("__wrap_ets_chain_read");

ets_status credulous_read(ets_chain *chain, uint32_t offset, uint8_t *out)
{
    const ets_status status = careful_read(chain, offset, out);

    if (status != ETS_ERR_DIGEST || offset >= chain->end.number) {
        return status;
    }
    chain->reached.number = ets_min(offset + chain->links->piece_size, chain->end.number);
    return ets_flash_read(chain->area, chain->base + offset, out, chain->reached.number - offset);
}
