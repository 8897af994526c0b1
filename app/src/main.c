/* An application that takes updates, and keeps one only if its self-test passes. */
#include <zephyr/dfu/mcuboot.h>
#include <zephyr/kernel.h>
#include <zephyr/storage/flash_map.h>

#include "ets/zephyr.h"
#include "example.h"

static void report_version(void)
{
    struct mcuboot_img_header header;

    if (boot_read_bank_header(FIXED_PARTITION_ID(slot0_partition), &header, sizeof header) == 0) {
        const struct mcuboot_img_sem_ver *version = &header.h.v1.sem_ver;

        printk("example: running %u.%u.%u+%u%s\n", version->major, version->minor,
               version->revision, version->build_num, ets_on_trial() ? " on trial" : "");
    }
}

static void report_last_update(void)
{
    char version[ETS_VERSION_TEXT_SIZE];
    ets_outcome outcome;

    if (ets_last_outcome(&outcome) == ETS_OK && outcome.action != ETS_ACTION_NONE) {
        printk("example: update %s was %s: %s\n", ets_version_text(version, &outcome.version),
               ets_action_name(outcome.action), ets_status_name(outcome.error));
    }
}

/* A boot checks only the application. A product would pass this one on, to its modem, say. */
static void report_second_image(void)
{
    char version[ETS_VERSION_TEXT_SIZE];
    ets_installed_image image;
    const ets_status status = ets_check_image(1, &image);

    printk("example: image 1 is %s\n",
           status == ETS_OK ? ets_version_text(version, &image.version) : ets_status_name(status));
}

static bool started(const char *what, int error)
{
    if (error != 0) {
        printk("example: %s did not start: error %d\n", what, error);
    }
    return error == 0;
}

static bool reachable = true;

/* An image that cannot take the next update must not stay. */
static bool fit_to_stay(void)
{
    return reachable && self_test();
}

int main(void)
{
    report_version();
    report_last_update();
    if (CONFIG_ETSBOOT_IMAGES > 1) {
        report_second_image();
    }

    if (IS_ENABLED(CONFIG_MCUMGR_TRANSPORT_BT)) {
        reachable &= started("Bluetooth", start_bluetooth());
    }
    if (IS_ENABLED(CONFIG_ETSBOOT_PULL)) {
        reachable &= started("the pull client", start_pulling());
    }
    if (IS_ENABLED(CONFIG_HAWKBIT)) {
        reachable &= started("the hawkBit client", start_hawkbit());
    }
    const ets_status status = ets_finish_trial(fit_to_stay);
    if (status != ETS_OK) {
        printk("example: could not confirm: %s\n", ets_status_name(status));
    }
    if (IS_ENABLED(CONFIG_HAWKBIT)) {
        poll_hawkbit();
    }
    printk("example: ready\n");
    return 0;
}
