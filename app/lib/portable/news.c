#include "ets/news.h"

#include <string.h>

#include "ets/port.h"

#define PREFIX "news.v1"
#define KID_SIZE 32U
#define ACTION_MAX (sizeof "installed" - 1)
#define ERROR_MAX 32U
#define VERSION_MAX (ETS_VERSION_TEXT_SIZE - 1)

#define ETS_NAME_FITS(number, id, name) _Static_assert(sizeof(name) <= ERROR_MAX + 1, name);
ETS_ERRORS(ETS_NAME_FITS)
#undef ETS_NAME_FITS

_Static_assert(sizeof PREFIX "//////" + 2 * KID_SIZE + 2 * VERSION_MAX + ACTION_MAX + ERROR_MAX +
                       2 * sizeof((ets_receipt *)NULL)->token <=
                   ETS_NEWS_SIZE,
               "the longest news must fit");

/* Each of these writes a slash and a field, and returns the end. */
static char *put_word(char *next, const char *word)
{
    *next++ = '/';
    for (; *word != '\0'; word++) {
        /* Some servers read a version's '+' as a space, and some logs escape it. */
        *next++ = (char)(*word == '+' ? '.' : *word);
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

/* Zeros if the flash cannot be read. */
static ets_version running_version(void)
{
    uint8_t header[32];

    ets_port_feed_watchdog();
    return ets_port_read(ETS_AREA_PRIMARY, 0, header, sizeof header) == ETS_OK
               ? ets_header_version(header)
               : (ets_version){0};
}

static char *write_news(char *text, const ets_outcome *outcome, const ets_receipt *receipt)
{
    const ets_version running = running_version();

    memcpy(text, PREFIX, sizeof PREFIX);
    char *next = put_hex(text + sizeof PREFIX - 1, ets_device_kid(), KID_SIZE);
    next = put_version(next, &running);
    next = put_word(next, ets_action_name(outcome->action));
    next = put_version(next, &outcome->version);
    next = put_word(next, ets_status_name(outcome->error));
    next = receipt != NULL ? put_hex(next, receipt->token, sizeof receipt->token)
                           : put_word(next, "none");
    *next = '\0';
    return text;
}

char *ets_news_of_outcome(char text[ETS_NEWS_SIZE])
{
    ets_outcome outcome;
    ets_receipt receipt;
    const ets_status status = ets_last_outcome(&outcome);

    if (status != ETS_OK) {
        outcome = (ets_outcome){.action = ETS_ACTION_NONE, .error = status};
    } else if (ets_last_receipt(&receipt)) {
        outcome.action = receipt.action;
        return write_news(text, &outcome, &receipt);
    } else if (outcome.action == ETS_ACTION_INSTALLED && !ets_on_trial()) {
        /* A confirmation is recorded only at the next boot, and a permanent install has none. */
        outcome.action = ETS_ACTION_CONFIRMED;
    }
    return write_news(text, &outcome, NULL);
}

char *ets_news_of_refusal(char text[ETS_NEWS_SIZE], const ets_version *version, ets_status error)
{
    const ets_outcome outcome = {ETS_ACTION_REFUSED, error, *version};

    return write_news(text, &outcome, NULL);
}
