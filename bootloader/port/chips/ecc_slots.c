/* MCUboot's serial recovery and Zephyr's image management read the slots themselves, and a power
 * cut in an upload leaves a torn word there. The linker sends their reads here.
 *
 * An unreadable piece reads as zeros, which are neither an image nor blank, so the next upload
 * erases the slot. An error would make image management refuse every upload. */
#include <errno.h>
#include <string.h>

#include <zephyr/storage/flash_map.h>

#include "ecc.h"
#include "port/zephyr/layout.h"

#define STARTS_IN(area, slot)                                          \
    (ETS_IS_INTERNAL(slot) && (area)->fa_dev == ETS_DEVICE(PRIMARY) && \
     (size_t)(area)->fa_off - ETS_OFFSET(slot) < ETS_SIZE(slot))

#if ETS_IMAGES > 1
#define IN_SECOND_IMAGE(area) (STARTS_IN(area, PRIMARY1) || STARTS_IN(area, SECONDARY1))
#else
#define IN_SECOND_IMAGE(area) false
#endif

int __real_flash_area_read(const struct flash_area *area, off_t offset, void *out, size_t size);

int __wrap_flash_area_read(const struct flash_area *area, off_t offset, void *out, size_t size)
{
    if (!STARTS_IN(area, PRIMARY) && !STARTS_IN(area, SECONDARY) && !IN_SECOND_IMAGE(area)) {
        return __real_flash_area_read(area, offset, out, size);
    }
    if (offset < 0 || size > area->fa_size || (size_t)offset > area->fa_size - size) {
        return -EINVAL;
    }
    const ets_status status = ets_ecc_read(area->fa_dev, area->fa_off + offset, out, size);

    if (status == ETS_ERR_UNREADABLE) {
        memset(out, 0, size);
    }
    return status == ETS_ERR_FLASH ? -EIO : 0;
}
