/* There is no journal. Each step is decided from the flags and from hashes of the flash, so one
 * that a power cut interrupts is simply taken again. */
#include "stage0/policy.h"

#include <stdbool.h>
#include <stddef.h>

#include "crypto/secure.h"
#include "crypto/sha256.h"

#define UNIT ETS_FLAG_SIZE /* of programming */
#define HASHED_BETWEEN_FEEDS 4096U

static bool has_digest(uint32_t address, uint32_t size, const uint8_t expected[ETS_SHA256_SIZE])
{
    ets_sha256 hash;
    uint8_t digest[ETS_SHA256_SIZE];

    ets_sha256_init(&hash);
    for (uint32_t done = 0; done < size; done += HASHED_BETWEEN_FEEDS) {
        const uint32_t left = size - done;

        ets_port_feed_watchdog();
        ets_sha256_update(&hash, ets_stage0_flash(address + done),
                          left < HASHED_BETWEEN_FEEDS ? left : HASHED_BETWEEN_FEEDS);
    }
    ets_sha256_final(&hash, digest);
    return ets_equal(digest, expected, sizeof digest);
}

static bool is_intact(const ets_bootloader_copy *copy)
{
    return has_digest(copy->address, copy->size, copy->digest);
}

static bool is_in_place(const ets_stage0_map *map, const ets_bootloader_copy *copy)
{
    return has_digest(map->bootloader.address, copy->size, copy->digest);
}

static bool fits(const ets_stage0_map *map, const ets_bootloader_copy *copy)
{
    const uint32_t offset = copy->address - map->slot.address;

    return copy->address % 4 == 0 && copy->size % UNIT == 0 && copy->size != 0 &&
           copy->size <= map->bootloader.size && offset <= map->slot.size &&
           copy->size <= map->slot.size - offset;
}

static const ets_order *order_in(const ets_stage0_map *map)
{
    return ets_stage0_flash(map->mailbox.address);
}

static bool is_set(const ets_stage0_map *map, uint32_t flag)
{
    const uint8_t *bytes = ets_stage0_flash(map->mailbox.address + flag);

    for (size_t i = 0; i < ETS_FLAG_SIZE; i++) {
        if (bytes[i] != map->erased_value) {
            return true;
        }
    }
    return false;
}

static uint32_t end_of_flags(const ets_stage0_map *map)
{
    return map->mailbox.size < ETS_FLAGS_END ? map->mailbox.size : ETS_FLAGS_END;
}

/* An order that was cut at its very end may read as whole now, and as torn halfway through the
 * work. A flag shows that its writing ended. */
static bool any_flag_is_set(const ets_stage0_map *map)
{
    for (uint32_t flag = ETS_FLAG_ORDERED; flag < end_of_flags(map); flag += ETS_FLAG_SIZE) {
        if (is_set(map, flag)) {
            return true;
        }
    }
    return false;
}

static bool has_order(const ets_stage0_map *map)
{
    const ets_order *order = order_in(map);

    return order->magic == ETS_ORDER_MAGIC && order->format == ETS_ORDER_VERSION &&
           any_flag_is_set(map) &&
           has_digest(map->mailbox.address, offsetof(ets_order, check), order->check) &&
           fits(map, &order->new_copy) && fits(map, &order->old_copy);
}

static void set(const ets_stage0_map *map, uint32_t flag, uint32_t error)
{
    uint32_t words[ETS_FLAG_SIZE / 4];

    for (size_t i = 0; i < ETS_FLAG_SIZE / 4; i++) {
        words[i] = ETS_FLAG_WORD(error);
    }
    ets_stage0_program(map->mailbox.address + flag, words);
}

/* Counts one more copying of the new bootloader. Without a limit, flash that is too worn to take it
 * would be rewritten for ever. */
static bool may_copy_again(const ets_stage0_map *map)
{
    for (uint32_t flag = ETS_FLAG_COPYING; flag < end_of_flags(map); flag += ETS_FLAG_SIZE) {
        if (!is_set(map, flag)) {
            set(map, flag, 0);
            return true;
        }
    }
    return false;
}

/* The step after the reset checks the result. */
static ets_stage0_next put_in_place(const ets_stage0_map *map, const ets_bootloader_copy *copy)
{
    const ets_extent *area = &map->bootloader;

    /* Asked again, since without an order nothing would finish or undo this. */
    if (!has_order(map)) {
        return ETS_STAGE0_RESET;
    }
    ets_stage0_confine_writes();
    for (uint32_t done = 0; done < area->size; done += area->sector_size) {
        ets_port_feed_watchdog();
        ets_stage0_erase(area->address + done);
    }
    for (uint32_t done = 0; done < copy->size; done += UNIT) {
        ets_port_feed_watchdog();
        ets_stage0_program(area->address + done, ets_stage0_flash(copy->address + done));
    }
    return ETS_STAGE0_RESET;
}

static ets_stage0_next begin_trial(const ets_stage0_map *map)
{
    if (!is_set(map, ETS_FLAG_STARTED)) {
        set(map, ETS_FLAG_STARTED, 0);
    }
    return is_set(map, ETS_FLAG_STARTED) ? ETS_STAGE0_TRY : ETS_STAGE0_RESET;
}

/* The area is hashed even now, since a torn flag can read as set in one boot and not in another. */
static ets_stage0_next settle_on(const ets_stage0_map *map, const ets_bootloader_copy *chosen,
                                 const ets_bootloader_copy *other)
{
    if (is_in_place(map, chosen)) {
        return ETS_STAGE0_SETTLED;
    }
    if (is_intact(chosen)) {
        return put_in_place(map, chosen);
    }
    return is_in_place(map, other) ? ETS_STAGE0_SETTLED : ETS_STAGE0_RESET;
}

static ets_stage0_next take_back(const ets_stage0_map *map, const ets_order *order, ets_status why)
{
    if (is_in_place(map, &order->old_copy)) {
        set(map, ETS_FLAG_RESTORED, why);
        return ETS_STAGE0_RESET;
    }
    if (is_intact(&order->old_copy)) {
        return put_in_place(map, &order->old_copy);
    }
    /* The old one is lost, so the new one may try again. */
    return is_in_place(map, &order->new_copy) ? begin_trial(map) : ETS_STAGE0_RESET;
}

ets_stage0_next ets_stage0_step(const ets_stage0_map *map, ets_status blame)
{
    const ets_order *order = order_in(map);

    if (!has_order(map)) {
        return ETS_STAGE0_START;
    }
    if (is_set(map, ETS_FLAG_RESTORED)) {
        return settle_on(map, &order->old_copy, &order->new_copy);
    }
    if (is_set(map, ETS_FLAG_KEPT)) {
        return settle_on(map, &order->new_copy, &order->old_copy);
    }
    if (is_set(map, ETS_FLAG_STARTED)) {
        return take_back(map, order, blame);
    }
    if (is_in_place(map, &order->new_copy)) {
        return begin_trial(map);
    }
    /* The old one is erased only while there is a way back. */
    if (!is_intact(&order->new_copy) || !is_intact(&order->old_copy)) {
        return take_back(map, order, ETS_ERR_DIGEST);
    }
    return may_copy_again(map) ? put_in_place(map, &order->new_copy)
                               : take_back(map, order, ETS_ERR_FLASH);
}

ets_status ets_stage0_may_start(const ets_stage0_map *map)
{
    const ets_order *order = order_in(map);
    const bool whole =
        !has_order(map) || is_in_place(map, &order->new_copy) || is_in_place(map, &order->old_copy);

    return whole ? ETS_OK : ETS_ERR_FAULT;
}
