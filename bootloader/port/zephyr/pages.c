#include "pages.h"

#include <zephyr/drivers/flash.h>

#include "store/flash.h"

BUILD_ASSERT(IS_ENABLED(CONFIG_FLASH_PAGE_LAYOUT), "etsboot needs CONFIG_FLASH_PAGE_LAYOUT");

/* Asks about the last byte, so that it can also be the last of the device. */
static bool ends_a_page(const struct device *device, uint32_t end)
{
    struct flash_pages_info page;

    return end == 0 || (flash_get_page_info_by_offs(device, end - 1, &page) == 0 &&
                        page.start_offset + page.size == end);
}

bool ets_pages_match(ets_area area, const struct device *device, uint32_t offset)
{
    const ets_geometry *geometry = ets_port_geometry();
    const ets_extent *extent = ets_extent_of(area);
    const struct flash_parameters *parameters = flash_get_parameters(device);

    for (uint32_t edge = 0; edge <= extent->size; edge += extent->sector_size) {
        if (!ends_a_page(device, offset + edge)) {
            return false;
        }
    }
    return geometry->write_size % parameters->write_block_size == 0 &&
           geometry->erased_value == parameters->erase_value;
}
