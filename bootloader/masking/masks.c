#include "masking/masks.h"

#include <string.h>

#include "masking/entropy.h"

#define DOUBLE_ROUNDS 4U
#define KEY 4U /* where it starts in ChaCha's input */
#define KEY_WORDS 8U

static void start(ets_masks *masks)
{
    static const char constants[] = "expand 32-byte k";

    memset(masks, 0, offsetof(ets_masks, pool));
    memcpy(masks->chacha, constants, sizeof constants - 1);
}

ets_status ets_masks_seed(ets_masks *masks)
{
    start(masks);
    return ets_entropy_extract(&masks->chacha[KEY], KEY_WORDS * sizeof(uint32_t));
}

void ets_masks_suspend(ets_masks *masks, ets_saved_masks *seed)
{
    memcpy(seed->words, ets_masks_take(masks, KEY_WORDS), sizeof seed->words);
}

void ets_masks_resume(ets_masks *masks, ets_saved_masks *seed)
{
    start(masks);
    memcpy(&masks->chacha[KEY], seed->words, sizeof seed->words);
    ets_masks_suspend(masks, seed);
}

/* Fills the pool behind the words that are left, so that few go to waste. The last new words
 * change the key, and are never given out ("fast key erasure"). ChaCha itself is not masked, and
 * this way a power trace shows at most 16 blocks under any one key. */
static void refill(ets_masks *masks)
{
    const uint32_t blocks = (ETS_POOL_WORDS - masks->left) / ETS_CHACHA_WORDS;
    ets_chacha(&masks->pool[masks->left], masks->chacha, blocks, DOUBLE_ROUNDS);
    masks->left += blocks * ETS_CHACHA_WORDS - KEY_WORDS;

    uint32_t *const change = &masks->pool[masks->left];
    for (size_t i = 0; i < KEY_WORDS; i++) {
        /* XOR, so that a fault which skips ChaCha cannot leave a known key. */
        masks->chacha[KEY + i] ^= change[i];
        change[i] = 0;
    }
}

const uint32_t *ets_masks_take(ets_masks *masks, size_t count)
{
    if (masks->left < count) {
        refill(masks);
    }
    masks->left -= (uint32_t)count;
    return &masks->pool[masks->left];
}
