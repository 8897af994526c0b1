#ifndef DECODE_H
#define DECODE_H

#include <stdint.h>

#include "ets/status.h"

/* Makes `size` bytes, `piece` at a time. One read of a source fails, after `good_reads`. */
ets_status decode(const uint8_t *patch, uint32_t patch_size, const uint8_t *base,
                  uint32_t base_size, uint8_t *out, uint32_t size, uint32_t piece,
                  uint32_t good_reads);

#endif
