/* The STM32F407's random number generator. */
#include <stdbool.h>

#include "cortex_m.h"
#include "ets/port.h"

#define RCC_CR ETS_REGISTER(0x40023800)
#define RCC_AHB2RSTR ETS_REGISTER(0x40023814)
#define RCC_AHB2ENR ETS_REGISTER(0x40023834)
#define RCC_PLL_ON (1U << 24)
#define RCC_RNG (1U << 6)

#define RNG_CR ETS_REGISTER(0x50060800)
#define RNG_SR ETS_REGISTER(0x50060804)
#define RNG_DR ETS_REGISTER(0x50060808)
#define RNG_ENABLE (1U << 2)
#define RNG_READY (1U << 0)
#define RNG_ERRORS ((1U << 1) | (1U << 2) | (1U << 6))
/* The PLL locks within 0.3 ms, and then a word takes 1 us. This is at least 5 ms. */
#define RNG_MAX_POLLS 20000U

static bool read_random_word(uint32_t *word)
{
    for (uint32_t polls = 0; polls < RNG_MAX_POLLS; polls++) {
        if ((RNG_SR & (RNG_READY | RNG_ERRORS)) == RNG_READY) {
            *word = RNG_DR;
            return true;
        }
    }
    return false;
}

ets_status ets_port_entropy(uint8_t *out, size_t size)
{
    /* The generator runs on the PLL's Q output, which is 48 MHz as a reset configures it. */
    const uint32_t pll_was_on = RCC_CR & RCC_PLL_ON;
    RCC_CR |= RCC_PLL_ON;
    RCC_AHB2ENR |= RCC_RNG;
    ets_barrier();
    RNG_CR = RNG_ENABLE;

    uint32_t word = 0;
    bool ready = read_random_word(&word); /* the first word after enabling must not be used */
    for (size_t i = 0; ready && i < size; i++, word >>= 8) {
        if (i % 4 == 0) {
            ready = read_random_word(&word);
        }
        out[i] = (uint8_t)word;
    }

    RNG_CR = 0;
    RCC_AHB2RSTR = RCC_RNG; /* so that the application finds no part of the seed */
    RCC_AHB2RSTR = 0;
    RCC_AHB2ENR &= ~RCC_RNG;
    if (pll_was_on == 0) {
        RCC_CR &= ~RCC_PLL_ON;
    }
    return ready ? ETS_OK : ETS_ERR_ENTROPY;
}
