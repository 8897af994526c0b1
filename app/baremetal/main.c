/* An example application: says what it is and what became of the last update, and confirms itself.
 * A product would confirm only once it has shown that it can fetch the next update. */
#include "board.h"
#include "cortex_m.h"
#include "ets/app.h"
#include "ets/config.h"

#define HEADER_VERSION_OFFSET 20U

static void print(const char *text)
{
    while (*text != '\0') {
        ets_board_put(*text++);
    }
}

static void print_version(const ets_version *version)
{
    char text[ETS_VERSION_TEXT_SIZE];
    print(ets_version_text(text, version));
}

/* The version is given at signing, so it is in the image's header. */
static void report_version(void)
{
    ets_version version;
    if (ets_port_read(ETS_AREA_PRIMARY, HEADER_VERSION_OFFSET, &version, sizeof version) ==
        ETS_OK) {
        print("example: running ");
        print_version(&version);
        print("\r\n");
    }
}

static void report_last_update(const char *label, uint32_t target)
{
    ets_outcome outcome;
    const ets_status status = ets_last_outcome_of(target, &outcome);
    print(label);
    if (status != ETS_OK) {
        print(ets_status_name(status));
    } else {
        print(ets_action_name(outcome.action));
        if (outcome.action != ETS_ACTION_NONE) {
            print(" ");
            print_version(&outcome.version);
        }
        if (outcome.error != ETS_OK) {
            print(": ");
            print(ets_status_name(outcome.error));
        }
    }
    print("\r\n");
}

static void report_bootloader(void)
{
    ets_version version;
    if (ets_bootloader_version(&version) == ETS_OK) {
        print("example: bootloader ");
        print_version(&version);
        report_last_update(", last update: ", ETS_TARGET_BOOTLOADER);
    }
}

int main(void)
{
    ets_board_start();
    report_version();
#ifdef EXAMPLE_NEXT
    print("example: this line is new\r\n");
#endif
    if (ETS_SELF_UPDATE) {
        report_bootloader();
    }
    if (ETS_IMAGES > 1) {
        report_last_update("example: last update of image 1: ", 1);
    }
    report_last_update("example: last update: ", 0);
    if (ets_on_trial()) {
        print(ets_confirm() == ETS_OK ? "example: confirmed\r\n" : "example: cannot confirm\r\n");
    }

    /* After a trial boot the watchdog is running. Nothing here feeds it, so it restarts the
     * device once, and the bootloader then records the confirmation. */
    for (;;) {
        ets_sleep();
    }
}
