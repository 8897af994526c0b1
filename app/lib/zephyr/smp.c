/* Two additions to Zephyr's SMP server: the last update's outcome, and a check on uploads. */
#include <string.h>

#include <zcbor_decode.h>
#include <zcbor_encode.h>
#include <zephyr/dfu/mcuboot.h>
#include <zephyr/kernel.h>
#include <zephyr/logging/log.h>
#include <zephyr/mgmt/mcumgr/grp/img_mgmt/img_mgmt.h>
#include <zephyr/mgmt/mcumgr/mgmt/callbacks.h>
#include <zephyr/mgmt/mcumgr/mgmt/handlers.h>
#include <zephyr/mgmt/mcumgr/mgmt/mgmt.h>
#include <zephyr/mgmt/mcumgr/smp/smp.h>
#include <zephyr/storage/flash_map.h>

#include "ets/app.h"
#include "ets/config.h"
#include "ets/news.h"
#include "slot_lock.h"

/* The hawkBit client selects it. Zephyr 4.3.0 then erases the trailer before the first write. */
BUILD_ASSERT(!IS_ENABLED(CONFIG_IMG_ERASE_PROGRESSIVELY) || IS_ENABLED(CONFIG_HAWKBIT),
             "etsboot needs CONFIG_IMG_ERASE_PROGRESSIVELY=n: a package may reach into the sector "
             "of the slot's trailer");

BUILD_ASSERT(ETS_OVERWRITE || IS_ENABLED(CONFIG_MCUBOOT_BOOTLOADER_MODE_SWAP_USING_OFFSET),
             "etsboot needs MCUboot's swap-using-offset mode, or uploads land in the wrong place");

BUILD_ASSERT(CONFIG_MCUMGR_GRP_IMG_UPDATABLE_IMAGE_NUMBER >= ETS_IMAGES,
             "etsboot needs CONFIG_UPDATEABLE_IMAGE_NUMBER to count every image");

LOG_MODULE_DECLARE(etsboot, CONFIG_ETSBOOT_LOG_LEVEL);

#define OUTCOME_FORMAT 1
/* For this long after a chunk, the slot is the uploader's. */
#define UPLOAD_PATIENCE K_MINUTES(5)

static bool put_text(zcbor_state_t *out, const char *key, const char *text)
{
    return zcbor_tstr_encode_ptr(out, key, strlen(key)) &&
           zcbor_tstr_encode_ptr(out, text, strlen(text));
}

/* The request is an empty map for the application. */
static uint32_t asked_target(struct smp_streamer *streamer)
{
    zcbor_state_t *in = streamer->reader->zs;
    uint32_t target;

    return zcbor_map_start_decode(in) && zcbor_tstr_expect_lit(in, "target") &&
                   zcbor_uint32_decode(in, &target)
               ? target
               : 0;
}

static bool put_bootloader(zcbor_state_t *out)
{
    char text[ETS_VERSION_TEXT_SIZE];
    ets_version version;

    return ets_bootloader_version(&version) != ETS_OK ||
           put_text(out, "bootloader", ets_version_text(text, &version));
}

static int read_outcome(struct smp_streamer *streamer)
{
    zcbor_state_t *out = streamer->writer->zs;
    char version[ETS_VERSION_TEXT_SIZE];
    ets_outcome outcome;
    const uint32_t target = asked_target(streamer);
    const ets_status status = ets_last_outcome_of(target, &outcome);

    if (status != ETS_OK) {
        outcome = (ets_outcome){.action = ETS_ACTION_NONE, .error = status};
    }
    const bool written =
        zcbor_tstr_put_lit(out, "etsboot") && zcbor_uint32_put(out, OUTCOME_FORMAT) &&
        put_text(out, "action", ets_action_name(outcome.action)) &&
        put_text(out, "error", ets_status_name(outcome.error)) &&
        put_text(out, "version", ets_version_text(version, &outcome.version)) &&
        zcbor_tstr_put_lit(out, "trial") && zcbor_bool_put(out, ets_on_trial()) &&
        zcbor_tstr_put_lit(out, "limit") && zcbor_uint32_put(out, ets_update_limit_of(target)) &&
        zcbor_tstr_put_lit(out, "target") && zcbor_uint32_put(out, target) && put_bootloader(out);
    return written ? MGMT_ERR_EOK : MGMT_ERR_EMSGSIZE;
}

#ifdef CONFIG_ETSBOOT_NEWS
static int read_news(struct smp_streamer *streamer)
{
    char text[ETS_NEWS_SIZE];

    ets_news_of_outcome(text, asked_target(streamer));
    return put_text(streamer->writer->zs, "news", text) ? MGMT_ERR_EOK : MGMT_ERR_EMSGSIZE;
}
#endif

#ifdef CONFIG_ETSBOOT_KEY_ON_DEVICE
#define KEY_PIECE 128U /* so that an answer fits the smallest usual buffer */

static int read_key(struct smp_streamer *streamer)
{
    zcbor_state_t *in = streamer->reader->zs;
    zcbor_state_t *out = streamer->writer->zs;
    ets_device_key key;
    uint32_t offset;
    const ets_status status = ets_device_public_key(&key);

    if (status != ETS_OK) {
        return put_text(out, "error", ets_status_name(status)) ? MGMT_ERR_EOK : MGMT_ERR_EMSGSIZE;
    }
    if (!zcbor_map_start_decode(in) || !zcbor_tstr_expect_lit(in, "off") ||
        !zcbor_uint32_decode(in, &offset) || offset > key.size) {
        return MGMT_ERR_EINVAL;
    }
    const bool written = zcbor_tstr_put_lit(out, "alg") && zcbor_int32_put(out, key.algorithm) &&
                         zcbor_tstr_put_lit(out, "kid") &&
                         zcbor_bstr_encode_ptr(out, (const char *)ets_device_kid(), 32) &&
                         zcbor_tstr_put_lit(out, "data") &&
                         zcbor_bstr_encode_ptr(out, (const char *)&key.bytes[offset],
                                               MIN(KEY_PIECE, key.size - offset));
    return written ? MGMT_ERR_EOK : MGMT_ERR_EMSGSIZE;
}
#endif

static struct k_spinlock lock; /* over the next two */
static bool pulling;
static k_timepoint_t uploading_until;

/* Zephyr stores an upload one of the driver's pages into the slot. For an external flash, their
 * size is often an option, which may differ from the bootloader's. */
static bool lands_in_place(int slot, uint32_t image)
{
    struct flash_sector first = {0};
    uint32_t count = 1;

    (void)flash_area_get_sectors(slot, &count, &first); /* complains that there are more */
    if (ETS_OVERWRITE || first.fs_size == ets_update_offset_of(image)) {
        return true;
    }
    LOG_ERR("the secondary slot's driver has pages of %zu bytes, not %u", first.fs_size,
            ets_update_offset_of(image));
    return false;
}

static enum mgmt_cb_return check_chunk(uint32_t event, enum mgmt_cb_return previous, int32_t *error,
                                       uint16_t *group, bool *abort_more, void *data, size_t size)
{
    const struct img_mgmt_upload_check *check = data;
    /* Only an upload's first chunk names the image. */
    const uint32_t image = ets_has_target(check->req->image) ? check->req->image : 0;
    bool busy = false;

    /* Zephyr compares with the whole slot, and would find out only at the end. */
    if (check->req->off == 0 && check->action->size > ets_update_limit_of(image)) {
        *error = MGMT_ERR_ENOMEM; /* with an error of the group, it would send an offset too */
        return MGMT_CB_ERROR_RC;
    }
    if (check->req->off == 0 && !lands_in_place(check->action->area_id, image)) {
        *error = MGMT_ERR_EBADSTATE;
        return MGMT_CB_ERROR_RC;
    }
    K_SPINLOCK(&lock)
    {
        busy = pulling;
        uploading_until = sys_timepoint_calc(UPLOAD_PATIENCE);
    }
    if (busy) {
        *error = MGMT_ERR_EBUSY;
        return MGMT_CB_ERROR_RC;
    }
    return MGMT_CB_OK;
}

#if ETS_IMAGES > 1
/* A set is confirmed in its first image's trailer. Zephyr goes by each image's own, and until the
 * next reset would list the second as about to revert, and refuse to upload it. */
static enum mgmt_cb_return confirm_rest_of_set(uint32_t event, enum mgmt_cb_return previous,
                                               int32_t *error, uint16_t *group, bool *abort_more,
                                               void *data, size_t size)
{
    if (mcuboot_swap_type_multi(1) == BOOT_SWAP_TYPE_REVERT && !ets_on_trial() &&
        boot_write_img_confirmed_multi(1) != 0) {
        LOG_ERR("image 1 could not be marked as confirmed");
    }
    return MGMT_CB_OK;
}
#endif

#ifdef CONFIG_ETSBOOT_PULL
static bool any_requested(void)
{
    for (int image = 0; image < (int)ETS_IMAGES; image++) {
        const int type = mcuboot_swap_type_multi(image);

        if (type == BOOT_SWAP_TYPE_TEST || type == BOOT_SWAP_TYPE_PERM) {
            return true;
        }
    }
    return false;
}

bool ets_slot_take(void)
{
    bool taken = false;

    if (!any_requested()) {
        K_SPINLOCK(&lock)
        {
            taken = pulling = sys_timepoint_expired(uploading_until);
        }
    }
    if (taken) {
        img_mgmt_reset_upload(); /* an abandoned upload must not go on in a changed slot */
    }
    return taken;
}

void ets_slot_give(void)
{
    K_SPINLOCK(&lock)
    {
        pulling = false;
    }
}
#endif

static void register_handlers(void)
{
    static const struct mgmt_handler handlers[] = {
        {.mh_read = read_outcome},
#ifdef CONFIG_ETSBOOT_NEWS
        {.mh_read = read_news},
#endif
#ifdef CONFIG_ETSBOOT_KEY_ON_DEVICE
        [2] = {.mh_read = read_key},
#endif
    };
    static struct mgmt_group group = {
        .mg_handlers = handlers,
        .mg_handlers_count = ARRAY_SIZE(handlers),
        .mg_group_id = CONFIG_ETSBOOT_SMP_GROUP,
    };
    static struct mgmt_callback on_chunk = {
        .callback = check_chunk,
        .event_id = MGMT_EVT_OP_IMG_MGMT_DFU_CHUNK,
    };

    mgmt_register_group(&group);
    mgmt_callback_register(&on_chunk);
#if ETS_IMAGES > 1
    static struct mgmt_callback on_command = {
        .callback = confirm_rest_of_set,
        .event_id = MGMT_EVT_OP_CMD_RECV,
    };

    mgmt_callback_register(&on_command);
#endif
}

MCUMGR_HANDLER_DEFINE(etsboot, register_handlers);
