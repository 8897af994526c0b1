/* PQClean's source of randomness, made repeatable. */
#include <stddef.h>
#include <stdint.h>

#include <fips202.h>
#include <randombytes.h>

uint64_t reference_seed;

int randombytes(uint8_t *output, size_t n)
{
    shake256(output, n, (const uint8_t *)&reference_seed, sizeof reference_seed);
    reference_seed++;
    return 0;
}
