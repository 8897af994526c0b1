#include "gate/needs.h"

static bool lists(uint32_t images, uint32_t image)
{
    return (images >> image & 1) != 0;
}

static bool meets(const ets_future_image *image, const ets_version *least)
{
    return image->signers != 0 && ets_version_order(&image->version) >= ets_version_order(least);
}

ets_status ets_check_needs(const ets_future_image images[ETS_IMAGES], uint32_t members,
                           uint32_t *culprit)
{
    for (uint32_t pair = 0; pair < ETS_IMAGES * ETS_IMAGES; pair++) {
        const uint32_t image = pair / ETS_IMAGES;
        const uint32_t other = pair % ETS_IMAGES;
        const ets_needs *needs = &images[image].needs;

        if (lists(members, image) && images[image].signers == 0) { /* the set revokes them */
            *culprit = image;
            return ETS_ERR_UNTRUSTED;
        }
        /* What is amiss between two images that stay is not this set's doing. */
        if ((lists(members, image) || (lists(members, other) && images[image].signers != 0)) &&
            lists(needs->images, other) && !meets(&images[other], &needs->least[other])) {
            *culprit = lists(members, image) ? image : other;
            return ETS_ERR_DEPENDENCY;
        }
    }
    return ETS_OK;
}
