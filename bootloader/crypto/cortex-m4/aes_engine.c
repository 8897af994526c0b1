/* The AES engine for the Cortex-M4. An ets_aes holds the 15 round keys. A column of the state is a
 * word, with row r in byte r.
 *
 * Secret bytes index the tables, which are in RAM because a Cortex-M4 has no cache there: each
 * look-up takes the same time. */
#include <stddef.h>
#include <stdint.h>

#include "crypto/aes.h"
#include "crypto/bytes.h"
#include "crypto/engine.h"
#include "crypto/secure.h"

#define ROUNDS 14U

/* Through a run of blocks only the counter's last byte changes. It reaches one of the 16 look-ups
 * of round 1, and so one column, which reaches four look-ups of round 2. The other 27 are done
 * once for the run. Secret. */
typedef struct {
    uint32_t second[4]; /* the state after round 2, less those four look-ups */
    uint32_t first;     /* column 0 after round 1, less that one look-up */
    uint32_t key_byte;  /* the byte of round key 0 that meets the counter's last */
    uint32_t counter;   /* that byte of the counter */
    const uint32_t *round_key_3;
} ets_aes_start;

/* From aes.py. */
void ets_aes_load_table(uint32_t table[256]);
void ets_aes_run(const ets_aes_start *start, uint8_t *data, const uint8_t *end,
                 const uint32_t table[256]);

/* Entry x has the bytes 2 S(x), S(x), S(x), 3 S(x). Every call makes it afresh from flash, so a
 * fault that spoils it spoils one encryption, and not also the one that checks it. */
static uint32_t table[256];

ETS_INLINE uint32_t rotate_left(uint32_t word, size_t count)
{
    return word << count | word >> (-count & 31);
}

ETS_INLINE uint8_t byte_of(uint32_t column, size_t row)
{
    return (uint8_t)(column >> 8 * row);
}

/* Multiplies each of four bytes by x, in GF(2^8). */
static uint32_t times_two(uint32_t bytes)
{
    return (bytes & 0x7f7f7f7f) << 1 ^ (bytes >> 7 & 0x01010101) * 0x1b;
}

static uint32_t sub_word(uint32_t word)
{
    uint32_t result = 0;
    for (size_t row = 0; row < 4; row++) {
        result |= (uint32_t)byte_of(table[byte_of(word, row)], 1) << 8 * row;
    }
    return result;
}

void ets_aes_init(ets_aes *aes, const uint8_t key[32])
{
    ets_aes_load_table(table);

    uint32_t *words = aes->words; /* FIPS 197, algorithm 2 */
    for (size_t i = 0; i < 8; i++) {
        words[i] = ets_load_le32(key + 4 * i);
    }
    for (size_t i = 8; i < 4 * (ROUNDS + 1); i++) {
        uint32_t word = words[i - 1];
        if (i % 8 == 0) {
            word = sub_word(rotate_left(word, 24)) ^ 1U << (i / 8 - 1);
        } else if (i % 8 == 4) {
            word = sub_word(word);
        }
        words[i] = words[i - 8] ^ word;
    }
}

/* One round, less the look-ups of the bytes in `omitted`: bit 4c + r for row r of column c. */
static void partial_round(uint32_t out[4], const uint32_t in[4], const uint32_t round_key[4],
                          uint32_t omitted)
{
#pragma GCC unroll 4
    for (size_t column = 0; column < 4; column++) {
        uint32_t word = round_key[column];
#pragma GCC unroll 4
        for (size_t row = 0; row < 4; row++) {
            const size_t from = (column + row) % 4;
            if ((omitted >> (4 * from + row) & 1) == 0) {
                word ^= rotate_left(table[byte_of(in[from], row)], 8 * row);
            }
        }
        out[column] = word;
    }
}

void ets_aes_ctr_blocks(const ets_aes *aes, const uint8_t counter[ETS_AES_BLOCK_SIZE],
                        uint8_t *data, size_t count)
{
    ets_aes_start start;
    uint32_t first[4];

    ets_aes_load_table(table);
    for (size_t column = 0; column < 4; column++) {
        start.second[column] = ets_load_le32(counter + 4 * column) ^ aes->words[column];
    }
    partial_round(first, start.second, &aes->words[4], 0x8000);
    partial_round(start.second, first, &aes->words[8], 0x000f);
    start.first = first[0];
    start.key_byte = byte_of(aes->words[3], 3);
    start.counter = counter[ETS_AES_BLOCK_SIZE - 1];
    start.round_key_3 = &aes->words[12];

    ets_aes_run(&start, data, data + count * ETS_AES_BLOCK_SIZE, table);
    ets_wipe(&start, sizeof start);
    ets_wipe(first, sizeof first);
}

/* Row r becomes 14 a[r] + 11 a[r + 1] + 13 a[r + 2] + 9 a[r + 3]. */
static uint32_t inverse_mix_column(uint32_t a)
{
    const uint32_t a2 = times_two(a);
    const uint32_t a4 = times_two(a2);
    const uint32_t a9 = times_two(a4) ^ a;
    return (a9 ^ a4 ^ a2 ^ a) ^ rotate_left(a9 ^ a2, 24) ^ rotate_left(a9 ^ a4, 16) ^
           rotate_left(a9, 8);
}

/* FIPS 197, algorithm 3, written for size: an update decrypts just 24 blocks. */
void ets_aes_decrypt_block(const ets_aes *aes, uint8_t block[ETS_AES_BLOCK_SIZE])
{
    uint8_t inverse_s_box[256];
    uint32_t state[4];

    ets_aes_load_table(table);
    for (size_t x = 0; x < 256; x++) {
        inverse_s_box[byte_of(table[x], 1)] = (uint8_t)x;
    }
    for (size_t round = ROUNDS; round > 0; round--) {
        for (size_t column = 0; column < 4; column++) {
            const uint32_t word =
                ets_load_le32(block + 4 * column) ^ aes->words[4 * round + column];
            state[column] = round == ROUNDS ? word : inverse_mix_column(word);
        }
        for (size_t i = 0; i < ETS_AES_BLOCK_SIZE; i++) {
            const size_t row = i % 4;
            block[i] = inverse_s_box[byte_of(state[(i / 4 - row) % 4], row)];
        }
    }
    for (size_t i = 0; i < ETS_AES_BLOCK_SIZE; i++) {
        block[i] ^= byte_of(aes->words[i / 4], i % 4);
    }
    ets_wipe(state, sizeof state);
}
