#include "crypto/secure.h"

#include <string.h>

void ets_wipe(void *secret, size_t size)
{
    memset(secret, 0, size);
    /* The compiler must assume that this reads the zeros. */
    __asm__ volatile("" : : "r"(secret) : "memory");
}

bool ets_equal(const void *a, const void *b, size_t size)
{
    const uint8_t *left = a;
    const uint8_t *right = b;
    uint32_t difference = 0;
    for (size_t i = 0; i < size; i++) {
        difference = ets_opaque(difference | (uint32_t)(left[i] ^ right[i]));
    }
    return difference == 0;
}
