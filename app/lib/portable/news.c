#include "ets/news.h"

#include <string.h>

#include "ets/port.h"
#include "target.h"

#define PREFIX "news.v1"
#define KID_SIZE 32U
#define ACTION_MAX (sizeof "installed" - 1)
#define ERROR_MAX 32U
#define VERSION_MAX (ETS_VERSION_TEXT_SIZE - 1)

#define ETS_NAME_FITS(number, id, name) _Static_assert(sizeof(name) <= ERROR_MAX + 1, name);
ETS_ERRORS(ETS_NAME_FITS)
#undef ETS_NAME_FITS

_Static_assert(sizeof PREFIX "//127of127/255/////" + 2 * KID_SIZE + 2 * VERSION_MAX + ACTION_MAX +
                       ERROR_MAX + 2 * sizeof((ets_receipt *)NULL)->token <=
                   ETS_NEWS_SIZE,
               "the longest news must fit");

/* The put functions return the end of what they wrote: a slash, and a field. */
static char *put_word(char *next, const char *word)
{
    *next++ = '/';
    for (; *word != '\0'; word++) {
        /* Some servers read a version's '+' as a space, and some logs escape it. */
        *next++ = (char)(*word == '+' ? '.' : *word);
    }
    return next;
}

/* Up to 255, with no slash. */
static char *put_digits(char *next, uint8_t number)
{
    for (unsigned unit = 100; unit > 0; unit /= 10) {
        if (number >= unit || unit == 1) {
            *next++ = (char)('0' + number / unit % 10);
        }
    }
    return next;
}

static char *put_version(char *next, const ets_version *version)
{
    char text[ETS_VERSION_TEXT_SIZE];

    return put_word(next, ets_version_text(text, version));
}

static char *put_hex(char *next, const uint8_t *bytes, size_t size)
{
    *next++ = '/';
    for (size_t i = 0; i < 2 * size; i++) {
        const unsigned digit = (i % 2 == 0 ? bytes[i / 2] >> 4 : bytes[i / 2]) & 15U;

        *next++ = "0123456789abcdef"[digit];
    }
    return next;
}

static char *put_budget(char *next)
{
    const uint8_t left = ets_failures_left();

    if (left == UINT8_MAX) {
        return put_word(next, "none");
    }
    next = put_digits(put_word(next, ""), left);
    *next++ = 'o';
    *next++ = 'f';
    return put_digits(next, ETS_BUDGET);
}

/* Zeros if there is no such image, or the flash cannot be read. */
static ets_version running_version(uint32_t target)
{
    ets_header header;

    ets_port_feed_watchdog();
    if (target >= ETS_IMAGES) {
        const bool known =
            target == ETS_TARGET_BOOTLOADER && ets_bootloader_version(&header.version) == ETS_OK;
        return known ? header.version : (ets_version){0};
    }
    const ets_area primary = ETS_SLOTS_OF(target).primary;
    const bool present = ets_port_read(primary, 0, &header, sizeof header) == ETS_OK &&
                         header.magic == ETS_HEADER_MAGIC;
    return present ? header.version : (ets_version){0};
}

/* ets_on_trial() is about any image. A new bootloader's trial is over before the application runs.
 */
static bool is_on_trial(uint32_t target)
{
    ets_state state;

    return target < ETS_IMAGES && ets_on_trial() &&
           (ets_state_read(&state, ets_image_of(target)) != ETS_OK ||
            state.last.phase == ETS_PHASE_TRIAL);
}

static char *write_news(char *text, uint32_t target, const ets_outcome *outcome,
                        const ets_receipt *receipt)
{
    const ets_version running = running_version(target);

    memcpy(text, PREFIX, sizeof PREFIX);
    char *next = put_hex(text + sizeof PREFIX - 1, ets_device_kid(), KID_SIZE);
    next = put_budget(next);
    next = put_digits(put_word(next, ""), (uint8_t)target);
    next = put_version(next, &running);
    next = put_word(next, ets_action_name(outcome->action));
    next = put_version(next, &outcome->version);
    next = put_word(next, ets_status_name(outcome->error));
    next = receipt != NULL ? put_hex(next, receipt->token, sizeof receipt->token)
                           : put_word(next, "none");
    *next = '\0';
    return text;
}

char *ets_news_of_outcome(char text[ETS_NEWS_SIZE], uint32_t target)
{
    ets_outcome outcome;
    ets_receipt receipt;
    const ets_status status = ets_last_outcome_of(target, &outcome);

    if (status != ETS_OK) {
        outcome = (ets_outcome){.action = ETS_ACTION_NONE, .error = status};
    } else if (ets_last_receipt_of(target, &receipt)) {
        outcome.action = receipt.action;
        return write_news(text, target, &outcome, &receipt);
    } else if (outcome.action == ETS_ACTION_INSTALLED && !is_on_trial(target)) {
        /* A confirmation is recorded only at the next boot, and a permanent install has none. */
        outcome.action = ETS_ACTION_CONFIRMED;
    }
    return write_news(text, target, &outcome, NULL);
}

char *ets_news_of_refusal(char text[ETS_NEWS_SIZE], uint32_t target, const ets_version *version,
                          ets_status error)
{
    const ets_outcome outcome = {ETS_ACTION_REFUSED, error, *version};

    return write_news(text, target, &outcome, NULL);
}
