/* The gate's last checks of a genuine update: can this device install that payload? */
#ifndef ETS_GATE_SUITS_H
#define ETS_GATE_SUITS_H

#include "package/package.h"
#include "store/slots.h"
#include "store/state.h"

/* The format, the coding, and the room in the slots and in the state area. `payload` is any that
 * the package's manifest lists. */
ETS_MUST_CHECK ets_status ets_check_payload(const ets_state *state, const ets_fields *fields,
                                            const ets_payload *payload, ets_slots slots);

/* Where in the secondary slot a new bootloader is put in plain, and after it the old one. */
uint32_t ets_bootloader_copies_offset(const ets_fields *fields, const ets_payload *payload,
                                      ets_slots slots);
uint32_t ets_bootloader_copy_room(ets_slots slots);

/* What names the image of this shape in the primary slot as a base. */
ETS_MUST_CHECK ets_status ets_base_digest(uint8_t digest[ETS_SHA256_SIZE], ets_slots slots,
                                          const ets_shape *running);

/* ETS_ERR_BASE unless `payload` needs no base, or the one with this digest. */
ETS_MUST_CHECK ets_status ets_check_base(const ets_payload *payload,
                                         const uint8_t digest[ETS_SHA256_SIZE]);

#endif
