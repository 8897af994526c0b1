/* Words to and from bytes, at any alignment. */
#ifndef ETS_CRYPTO_BYTES_H
#define ETS_CRYPTO_BYTES_H

#include <stdint.h>

/* For helpers of a few instructions, which -Os would otherwise call. */
#define ETS_INLINE static inline __attribute__((always_inline))

ETS_INLINE uint32_t ets_load_le32(const uint8_t *in)
{
    return in[0] | (uint32_t)in[1] << 8 | (uint32_t)in[2] << 16 | (uint32_t)in[3] << 24;
}

ETS_INLINE void ets_store_le32(uint8_t *out, uint32_t word)
{
    out[0] = (uint8_t)word;
    out[1] = (uint8_t)(word >> 8);
    out[2] = (uint8_t)(word >> 16);
    out[3] = (uint8_t)(word >> 24);
}

ETS_INLINE void ets_store_be32(uint8_t *out, uint32_t word)
{
    ets_store_le32(out, __builtin_bswap32(word));
}

#endif
