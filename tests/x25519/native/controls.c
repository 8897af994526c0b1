/* Leaks that the comparison of traces must catch. They take ets_x25519's first two arguments. */
#include <stdint.h>

void leaky_branch(volatile uint8_t out[32], const uint8_t scalar[32]);
void leaky_lookup(volatile uint8_t out[32], const uint8_t scalar[32]);

void leaky_branch(volatile uint8_t out[32], const uint8_t scalar[32])
{
    for (unsigned i = 0; i < scalar[1]; i++) {
        __asm__ volatile("nop");
    }
    out[0] = 0;
}

void leaky_lookup(volatile uint8_t out[32], const uint8_t scalar[32])
{
    out[scalar[1] % 32U] = 0;
}
