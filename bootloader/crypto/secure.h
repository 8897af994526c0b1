/* Operations that the compiler must neither drop nor shorten. */
#ifndef ETS_CRYPTO_SECURE_H
#define ETS_CRYPTO_SECURE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

void ets_wipe(void *secret, size_t size);

/* Takes a time that depends on `size` alone. */
bool ets_equal(const void *a, const void *b, size_t size);

/* Returns `value`, of which the compiler then knows nothing: a repeated check stays repeated. */
static inline uint32_t ets_opaque(uint32_t value)
{
    __asm__ volatile("" : "+r"(value));
    return value;
}

#endif
