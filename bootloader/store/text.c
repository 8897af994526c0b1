/* Names and versions as text. */
#include <stddef.h>

#include "ets/app.h"
#include "ets/config.h"

/* Entry `index` of a list of strings that an empty one ends. */
static const char *nth(const char *list, uint32_t index)
{
    for (; *list != '\0'; index--) {
        if (index == 0) {
            return list;
        }
        while (*list++ != '\0') {
        }
    }
    return "unknown";
}

const char *ets_status_name(ets_status status)
{
#define ETS_NAME(number, id, name) name "\0"
    /* A build has only the names that it can meet. */
    const char *names = ETS_SELF_UPDATE     ? ETS_ERRORS(ETS_NAME)
                        : ETS_FEATURES != 1 ? ETS_BASIC_ERRORS(ETS_NAME)
                                                  ETS_FEATURE_ERRORS(ETS_NAME)
                                            : ETS_BASIC_ERRORS(ETS_NAME);

    return status == ETS_OK ? "ok" : nth(names, (uint32_t)status - 1);
#undef ETS_NAME
}

const char *ets_action_name(ets_action action)
{
    return nth("none\0installed\0confirmed\0reverted\0refused\0", (uint32_t)action);
}

static char *put_number(char *text, uint32_t number, char after)
{
    size_t digits = 1;

    for (uint32_t rest = number; rest >= 10; rest /= 10) {
        digits++;
    }
    for (size_t i = digits; i-- > 0; number /= 10) {
        text[i] = (char)('0' + number % 10);
    }
    text[digits] = after;
    return &text[digits + 1];
}

char *ets_version_text(char text[ETS_VERSION_TEXT_SIZE], const ets_version *version)
{
    char *next = put_number(text, version->major, '.');

    next = put_number(next, version->minor, '.');
    next = put_number(next, version->revision, '+');
    put_number(next, version->build, '\0');
    return text;
}
