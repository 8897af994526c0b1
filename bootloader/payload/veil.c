#include "payload/veil.h"

#include "masking/entropy.h"

typedef uint64_t __attribute__((may_alias, aligned(4))) two_words;

ets_status ets_veil_make(ets_veil *veil)
{
    return ets_entropy_extract(veil, sizeof *veil);
}

void ets_veil_toggle(const ets_veil *veil, void *secret, size_t size)
{
    two_words *next = secret;

    for (size_t done = 0; done < size; done += sizeof *veil) {
        const two_words *pad = (const two_words *)veil->words;
        const two_words *const end =
            pad + ets_min((uint32_t)(size - done), sizeof *veil) / sizeof *pad;

        do {
            *next++ ^= *pad++;
        } while (pad < end);
    }
}
