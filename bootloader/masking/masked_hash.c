/* Keccak-p[1600] (FIPS 202) on Boolean shares. Theta, rho and pi are linear and run on each share
 * alone; chi is the gadget. Every step takes its lanes in a shuffled order. */
#include "masking/masked_hash.h"

#include <string.h>

#include "crypto/secure.h"

#define LANES 25U
#define ROUNDS 24U

/* One share's workspace, in lanes. The state is stored sheet by sheet (a sheet is the five lanes
 * with the same x), and pi writes two copies of its result, one behind the other. The neighbours
 * that chi needs are then always 5 and 10 lanes further on, with no wrapping round, so one call of
 * the gadget does all of chi. */
#define AT(x, y) (5 * ((x) % 5) + (y) % 5)
enum {
    STATE = 0,
    MOVED = STATE + LANES,
    PARITY = MOVED + 2 * LANES,
    STRIDE = PARITY + 5 /* from one share's workspace to the next */
};

static const ets_operands chi = {
    .stride = STRIDE, .lanes = LANES, .out = STATE, .x = MOVED, .a = MOVED + 5, .b = MOVED + 10};

/* What theta, rho and pi do to a lane. With even and odd bits apart, a 64-bit rotation is two
 * 32-bit ones, and an odd one also swaps the halves. */
typedef struct {
    _Alignas(8) uint8_t to;
    uint8_t left, right; /* the neighbouring sheets */
    uint8_t half[2];     /* where each half goes */
    uint8_t rotation[2]; /* of each half, to the right */
} lane_move;

#define MOVE(x, y, rho)                                                                \
    {                                                                                  \
        .to = AT(y, 2 * (x) + 3 * (y)), .left = ((x) + 4) % 5, .right = ((x) + 1) % 5, \
        .half = {(rho) % 2, ((rho) + 1) % 2},                                          \
        .rotation = {(32 - (rho) / 2) % 32, (32 - ((rho) + 1) / 2) % 32},              \
    }
#define SHEET(x, rho0, rho1, rho2, rho3, rho4) \
    MOVE(x, 0, rho0), MOVE(x, 1, rho1), MOVE(x, 2, rho2), MOVE(x, 3, rho3), MOVE(x, 4, rho4)

static const lane_move moves[LANES] = {
    SHEET(0, 0, 36, 3, 41, 18),   SHEET(1, 1, 44, 10, 45, 2),  SHEET(2, 62, 6, 43, 15, 61),
    SHEET(3, 28, 55, 25, 21, 56), SHEET(4, 27, 20, 39, 8, 14),
};

/* For round i, bit j is rc(j + 7 i) of FIPS 202's algorithm 5. */
static const uint8_t round_constants[ROUNDS] = {
    0x01, 0x1a, 0x5e, 0x70, 0x1f, 0x21, 0x79, 0x55, 0x0e, 0x0c, 0x35, 0x26,
    0x3f, 0x4f, 0x5d, 0x53, 0x52, 0x48, 0x16, 0x66, 0x79, 0x58, 0x21, 0x74,
};

/* Where the first lanes of a block or a digest are. */
static const uint8_t places[ETS_OUTPUT_LANES_MAX] = {
    AT(0, 0), AT(1, 0), AT(2, 0), AT(3, 0), AT(4, 0), AT(0, 1), AT(1, 1), AT(2, 1),
    AT(3, 1), AT(4, 1), AT(0, 2), AT(1, 2), AT(2, 2), AT(3, 2), AT(4, 2), AT(0, 3),
};

static inline uint32_t rotate_right(uint32_t word, uint32_t bits)
{
    return word >> (bits & 31U) | word << ((0U - bits) & 31U);
}

static ETS_PASS void sum_sheets(ets_lane *share, const uint8_t *order)
{
    for (const uint8_t *end = &order[5]; order != end; order++) {
        const ets_lane *sheet = &share[STATE + 5 * *order];
        share[PARITY + *order].whole =
            sheet[0].whole ^ sheet[1].whole ^ sheet[2].whole ^ sheet[3].whole ^ sheet[4].whole;
    }
}

static ETS_PASS void theta_rho_pi(ets_lane *share, const uint8_t *order)
{
    const ets_lane *const parity = &share[PARITY];
    ets_lane *const moved = &share[MOVED];

    for (const uint8_t *end = &order[LANES]; order != end; order++) {
        const lane_move move = moves[*order];
        const ets_lane lane = {.whole = share[STATE + *order].whole ^ parity[move.left].whole};
        const ets_lane right = {.whole = parity[move.right].whole};
        const uint32_t even = lane.half[0] ^ rotate_right(right.half[1], 31);
        const uint32_t odd = lane.half[1] ^ right.half[0];

        ets_lane *const to = &moved[move.to];
        to[0].half[move.half[0]] = to[LANES].half[move.half[0]] =
            rotate_right(even, move.rotation[0]);
        to[0].half[move.half[1]] = to[LANES].half[move.half[1]] =
            rotate_right(odd, move.rotation[1]);
    }
}

/* Adds the round constant to the first lane. The rest of its sheet gains zero, only so that the
 * first lane's turn is shuffled. */
static ETS_PASS void iota(ets_lane *share, uint32_t bits, const uint8_t *order)
{
    /* Bit j belongs at 2^j - 1 in the lane, which is an odd place for all but j = 0. */
    const uint32_t even = bits & 1U;
    const uint32_t odd = (bits >> 1 & 3U) | (bits & 8U) | (bits & 16U) << 3 | (bits & 32U) << 10 |
                         (bits & 64U) << 25;

    for (const uint8_t *end = &order[5]; order != end; order++) {
        const uint32_t is_first = ets_opaque((*order - 1U) >> 31);
        ets_lane *const lane = &share[STATE + *order];
        lane->half[0] ^= even * is_first;
        lane->half[1] ^= odd * is_first;
    }
}

static void permute(ets_lane *workspace, unsigned rounds, ets_masks *masks)
{
    for (unsigned round = ROUNDS - rounds; round < ROUNDS; round++) {
        for (size_t i = 0; i < ETS_SHARES; i++) {
            ETS_ISOLATED(sum_sheets(&workspace[i * STRIDE], ets_shuffle(masks, 5)));
            ETS_ISOLATED(theta_rho_pi(&workspace[i * STRIDE], ets_shuffle(masks, LANES)));
        }
        ets_masked_chi(workspace, &chi, ETS_SHARES, masks);
        ETS_ISOLATED(iota(workspace, round_constants[round], ets_shuffle(masks, 5)));
    }
}

/* Bits 0, 2, 4 and 6 of `byte`, side by side. */
static uint32_t even_bits(uint32_t byte)
{
    byte &= 0x55U;
    byte = (byte | byte >> 1) & 0x33U;
    return (byte | byte >> 2) & 0x0fU;
}

/* The inverse, for the low four bits of `bits`. */
static uint32_t spread_bits(uint32_t bits)
{
    bits &= 0x0fU;
    bits = (bits | bits << 2) & 0x33U;
    return (bits | bits << 1) & 0x55U;
}

static ETS_PASS void absorb_plain(ets_lane *share, size_t offset, const uint8_t *bytes, size_t size)
{
    for (size_t i = 0; i < size; i++, offset++) {
        ets_lane *const lane = &share[STATE + AT(offset / 8, offset / 40)];
        lane->half[0] ^= even_bits(bytes[i]) << (offset % 8 * 4);
        lane->half[1] ^= even_bits(bytes[i] >> 1U) << (offset % 8 * 4);
    }
}

static ETS_PASS void absorb_secret(ets_lane *share, const ets_lane *secret, const uint8_t *order)
{
    for (size_t i = 0; i < ETS_SECRET_LANES; i++) {
        share[STATE + places[order[i]]] = secret[order[i]];
    }
}

static ETS_PASS void squeeze(ets_lane *digest, const ets_lane *share, const uint8_t *order,
                             size_t lanes)
{
    for (size_t i = 0; i < lanes; i++) {
        digest[order[i]] = share[STATE + places[order[i]]];
    }
}

void ets_masked_hash_to(ets_shares out, ets_shares secret, ets_hash_function function,
                        const uint8_t *tail, size_t size, ets_masks *masks)
{
    static const uint8_t last_padding = 0x80;
    ets_lane workspace[ETS_SHARES * STRIDE];

    ets_wipe(workspace, sizeof workspace);
    ETS_ISOLATED(absorb_plain(workspace, 32, tail, size));
    ETS_ISOLATED(absorb_plain(workspace, 32 + size, &function.domain, 1));
    ETS_ISOLATED(absorb_plain(workspace, function.rate - 1U, &last_padding, 1));
    for (size_t i = 0; i < ETS_SHARES; i++) {
        ETS_ISOLATED(absorb_secret(&workspace[i * STRIDE], &secret.lanes[i * secret.stride],
                                   ets_shuffle(masks, ETS_SECRET_LANES)));
    }
    permute(workspace, function.rounds, masks);
    for (size_t i = 0; i < ETS_SHARES; i++) {
        ETS_ISOLATED(squeeze(&out.lanes[i * out.stride], &workspace[i * STRIDE],
                             ets_shuffle(masks, function.lanes), function.lanes));
    }
    ets_wipe_shuffled(workspace, sizeof workspace, STRIDE, masks);
}

void ets_masked_hash(ets_masked_bytes *value, ets_hash_function function, const uint8_t *tail,
                     size_t size, ets_masks *masks)
{
    const ets_shares whole = ets_shares_of(value, 0);

    ets_masked_hash_to(whole, whole, function, tail, size, masks);
}

void ets_unmask(uint8_t out[32], ets_shares value)
{
    for (size_t n = 0; n < ETS_SECRET_LANES; n++) {
        uint32_t even = 0;
        uint32_t odd = 0;
        for (size_t i = 0; i < ETS_SHARES; i++) {
            even ^= value.lanes[i * value.stride + n].half[0];
            odd ^= value.lanes[i * value.stride + n].half[1];
        }
        for (size_t byte = 0; byte < 8; byte++, even >>= 4, odd >>= 4) {
            *out++ = (uint8_t)(spread_bits(even) | spread_bits(odd) << 1);
        }
    }
}

ets_lane ets_lane_from(const uint8_t bytes[8])
{
    ets_lane lane = {.whole = 0};

    for (size_t i = 8; i-- > 0;) {
        lane.half[0] = lane.half[0] << 4 | even_bits(bytes[i]);
        lane.half[1] = lane.half[1] << 4 | even_bits(bytes[i] >> 1U);
    }
    return lane;
}
