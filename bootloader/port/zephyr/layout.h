/* The areas, from the devicetree's partitions. */
#ifndef ETS_ZEPHYR_LAYOUT_H
#define ETS_ZEPHYR_LAYOUT_H

#include <zephyr/devicetree.h>

#include "ets/config.h"

#define ETS_NODE_BOOTLOADER DT_NODELABEL(boot_partition)
#define ETS_NODE_IDENTITY DT_NODELABEL(ets_identity_partition)
#define ETS_NODE_KEY DT_NODELABEL(ets_key_partition)
#define ETS_NODE_STATE DT_NODELABEL(ets_state_partition)
#define ETS_NODE_PRIMARY DT_NODELABEL(slot0_partition)
#define ETS_NODE_SECONDARY DT_NODELABEL(slot1_partition)
#define ETS_NODE_STATE1 DT_NODELABEL(ets_state1_partition)
#define ETS_NODE_PRIMARY1 DT_NODELABEL(slot2_partition)
#define ETS_NODE_SECONDARY1 DT_NODELABEL(slot3_partition)

#if !DT_NODE_EXISTS(ETS_NODE_IDENTITY) || !DT_NODE_EXISTS(ETS_NODE_KEY) || \
    !DT_NODE_EXISTS(ETS_NODE_STATE)
#error "etsboot needs ets_identity_partition, ets_key_partition and ets_state_partition"
#endif

#if ETS_IMAGES > 1 && (!DT_NODE_EXISTS(ETS_NODE_STATE1) || !DT_NODE_EXISTS(ETS_NODE_PRIMARY1) || \
                       !DT_NODE_EXISTS(ETS_NODE_SECONDARY1))
#error "a second image needs ets_state1_partition, slot2_partition and slot3_partition"
#endif

/* Where the build record has an external flash, which may have no address on the chip. */
#define ETS_EXTERNAL_ADDRESS 0x12000000U

/* Each takes the last word of an ETS_NODE_ name. */
#ifdef DT_MTD_FROM_PARTITION /* from Zephyr 4.4 on, for fixed and mapped partitions alike */
#define ETS_CONTROLLER(area) DT_MTD_FROM_PARTITION(ETS_NODE_##area)
#define ETS_PARTITION_ID(area) DT_PARTITION_ID(ETS_NODE_##area)
#else
#define ETS_CONTROLLER(area) DT_MTD_FROM_FIXED_PARTITION(ETS_NODE_##area)
#define ETS_PARTITION_ID(area) DT_FIXED_PARTITION_ID(ETS_NODE_##area)
#endif
#define ETS_FLASH(area) DT_GPARENT(ETS_NODE_##area)
#define ETS_DEVICE(area) DEVICE_DT_GET(ETS_CONTROLLER(area))
#define ETS_IS_INTERNAL(area) DT_SAME_NODE(ETS_FLASH(area), DT_CHOSEN(zephyr_flash))
/* Not DT_REG_ADDR, which from Zephyr 4.4 on may be translated into an address. */
#define ETS_OFFSET(area) DT_PROP_BY_IDX(ETS_NODE_##area, reg, 0)
#define ETS_SIZE(area) DT_REG_SIZE(ETS_NODE_##area)
#define ETS_ADDRESS(area)                                                                    \
    ((ETS_IS_INTERNAL(area) ? DT_REG_ADDR(DT_CHOSEN(zephyr_flash)) : ETS_EXTERNAL_ADDRESS) + \
     ETS_OFFSET(area))
#define ETS_SECTOR_SIZE(area)                                                 \
    (ETS_IS_INTERNAL(area) ? DT_PROP_OR(ETS_FLASH(area), erase_block_size, 0) \
                           : CONFIG_ETSBOOT_EXTERNAL_SECTOR_SIZE)
#define ETS_WRITE_SIZE(area) DT_PROP_OR(ETS_FLASH(area), write_block_size, 0)

/* Stage 0 is the first page of boot_partition, and the mailbox is the last. */
#define ETS_STAGE0_PAGE 0x1000U
#define ETS_MAILBOX_OFFSET (ETS_SIZE(BOOTLOADER) - ETS_STAGE0_PAGE)

#include "layout_rules.h"

#endif
