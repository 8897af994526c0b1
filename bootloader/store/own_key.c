#include "store/own_key.h"

#include "ets/key_areas.h"
#include "store/flash.h"

volatile uint32_t ets_key_areas_state;

ets_status ets_own_key_find(ets_own_key *own)
{
    const ets_identity *identity = ets_port_identity();

    *own = (ets_own_key){identity->device_kid, 0, ETS_ENOUGH_SEALS};
    if (identity->version != ETS_IDENTITY_WITH_CELLS) {
        return ETS_OK;
    }
    /* The last cell with the most seals, so that a torn seal in an abandoned one can never win. */
    own->seals = 0;
    for (uint32_t cell = 0; cell < identity->cells.count && own->seals < ETS_ENOUGH_SEALS; cell++) {
        const uint32_t start = identity->cells.offset + cell * ETS_PUBLIC_CELL_SIZE;
        uint32_t seals = 0;

        for (uint32_t at = ETS_SEALS_OFFSET; at < ETS_PUBLIC_CELL_SIZE; at += ETS_SEAL_SIZE) {
            uint32_t word;

            /* Through the port, since with ECC a load of a torn word would reset the chip. */
            ETS_TRY(ets_flash_read_anyway(ETS_AREA_IDENTITY, start + at, &word, sizeof word));
            seals += word == ETS_SEAL_WORD;
        }
        if (seals >= own->seals) {
            *own =
                (ets_own_key){(const uint8_t *)identity + start + ETS_PUBLIC_KEY_SIZE, cell, seals};
        }
    }
    return ETS_OK;
}
