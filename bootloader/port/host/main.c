/* Runs a host device for etslab.host_device. Each byte on standard input is a command, and each
 * answer is a line: "power-cut", or a status name and whatever else the command gives. */
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "ets/app.h"
#include "ets/boot.h"
#include "ets/news.h"
#include "port/host/host.h"
#include "store/flash.h"
#include "store/slots.h"
#include "store/state.h"

typedef struct {
    int command;
    uint32_t target;
    ets_status status;
    const char *word;
    ets_version version;
    char numbers[256];
    char news[ETS_NEWS_SIZE];
} exchange;

/* Makes the answer's word a list of numbers, each followed by a comma. */
static void add_number(exchange *call, uint64_t number)
{
    const size_t used = strlen(call->numbers);

    (void)snprintf(&call->numbers[used], sizeof call->numbers - used, "%" PRIu64 ",", number);
    call->word = call->numbers;
}

static ets_status describe_layout(exchange *call)
{
    ETS_TRY(ets_slots_check(ETS_APPLICATION_SLOTS));
    add_number(call, ets_update_offset());
    add_number(call, ets_update_limit());
    return ETS_OK;
}

static ets_status describe_state(exchange *call)
{
    ets_state main;
    ets_state state;

    ETS_TRY(ets_state_load(&main));
    state = main;
    if (ETS_IMAGES > 1 && call->target != 0) {
        ETS_TRY(ets_state_load_other(&state, call->target, &main));
    }
    call->version = state.last.version;
    add_number(call, state.last.phase);
    add_number(call, state.history.revoked);
    for (unsigned i = 0; i < ETS_ANCHORS_MAX; i++) {
        add_number(call, state.history.marks[i]);
    }
    return ETS_OK;
}

/* For each live anchor: its place, its rank, its failures left, and its kid's first four bytes. */
static ets_status describe_anchors(exchange *call)
{
    for (uint32_t place = 0; place < ETS_ANCHOR_PLACES; place++) {
        ets_anchor_info anchor;
        uint32_t kid;
        const ets_status status = ets_get_anchor(place, &anchor);

        if (status == ETS_ERR_UNTRUSTED) {
            continue;
        }
        ETS_TRY(status);
        memcpy(&kid, anchor.kid, sizeof kid);
        add_number(call, place);
        add_number(call, anchor.rank);
        add_number(call, anchor.failures_left);
        add_number(call, kid);
    }
    return ETS_OK;
}

static ets_status describe_image(exchange *call)
{
    ets_installed_image image;

    if (call->target == ETS_TARGET_BOOTLOADER) {
        return ets_bootloader_version(&call->version);
    }
    ETS_TRY(ets_check_image(call->target, &image));
    call->version = image.version;
    return ETS_OK;
}

static ets_status boot(exchange *call)
{
    ets_image image;

    if (!ETS_SELF_UPDATE) { /* else stage 0 comes first */
        ets_host_age();
    }
    const ets_status status = ets_boot(&image);
    call->version = image.version;
    return status;
}

static ets_status last_outcome(exchange *call)
{
    ets_outcome outcome;

    ETS_TRY(ets_last_outcome_of(call->target, &outcome));
    call->word = ets_action_name(outcome.action);
    call->version = outcome.version;
    return outcome.error;
}

static ets_status check_update(exchange *call)
{
    const ets_flash_source update =
        ets_flash_source_at(ETS_AREA_SECONDARY, ets_update_offset(), ets_update_limit());
    ets_release release;
    const ets_status status = ets_check_update(&update.source, &release);

    call->version = release.version;
    return status;
}

/* The word is the kid and then the public key, in hexadecimal. */
static ets_status describe_key(exchange *call)
{
    static char text[2 * (32 + 1568) + 1];
    const uint8_t *kid = ets_device_kid();
    ets_device_key key;
    const ets_status status = ets_device_public_key(&key);

    for (size_t i = 0; i < 32 + key.size; i++) {
        (void)snprintf(&text[2 * i], 3, "%02x", i < 32 ? kid[i] : key.bytes[i - 32]);
    }
    call->word = text;
    return status;
}

static void perform(void *context)
{
    exchange *call = context;

    switch (call->command) {
    case 'b':
        call->status = boot(call);
        break;
#if ETS_SELF_UPDATE
    case '0': /* the target is 1 after the watchdog's reset */
        ets_host_age();
        call->status = ETS_OK;
        call->word =
            ets_host_stage0(call->target ? ETS_ERR_BOOTLOADER_HUNG : ETS_ERR_BOOTLOADER_RESET);
        break;
#endif
    case 'c':
        call->status = ets_confirm();
        break;
    case 'r':
    case 'p':
        call->status = ets_request_update_of(call->target, call->command == 'p');
        break;
    case 't':
        call->status = ets_on_trial() ? ETS_ERR_ON_TRIAL : ETS_OK;
        break;
    case 'o':
        call->status = last_outcome(call);
        break;
    case 'n':
        call->status = ETS_OK;
        call->word = ets_news_of_outcome(call->news, call->target);
        break;
    case 'a':
        call->status = describe_anchors(call);
        break;
    case 'i':
        call->status = describe_image(call);
        break;
    case 'l':
        call->status = describe_layout(call);
        break;
    case 's':
        call->status = describe_state(call);
        break;
    case 'y':
        call->status = describe_key(call);
        break;
    case 'k':
        call->status = check_update(call);
        break;
    default:
        call->status = ETS_ERR_REQUEST;
    }
}

int main(int argc, char **argv)
{
    if (argc != 2 || ets_host_open(argv[1]) == NULL) {
        (void)fputs("usage: host-device DEVICE_FILE\n", stderr);
        return 2;
    }
    for (int command = getchar(); command != EOF; command = getchar()) {
        exchange call = {.command = command, .word = "-"};

        if (command == '@') { /* then a target, and the command for it */
            call.target = (uint32_t)getchar();
            call.command = getchar();
        }
        char version[ETS_VERSION_TEXT_SIZE];

        if (ets_host_run(perform, &call)) {
            printf("%s %s %s\n", ets_status_name(call.status),
                   ets_version_text(version, &call.version), call.word);
        } else {
            puts("power-cut - -");
        }
        if (fflush(stdout) != 0) {
            return 1;
        }
    }
    return 0;
}
