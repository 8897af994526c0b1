#include "install/log.h"

#include "ets/config.h"
#include "ets/port.h"

typedef struct {
    char text[96];
    size_t length;
} log_line;

static uint32_t log_target;

void ets_log_target(uint32_t target)
{
    log_target = target;
}

static void add(log_line *line, const char *text)
{
    while (*text != '\0' && line->length < sizeof line->text - 1) {
        line->text[line->length++] = *text++;
    }
}

static const char *name_of(ets_log_event event)
{
    static const char *const names[] = {"resuming",     "verified",
                                        "decapsulated", "postponed",
                                        "no image",     ETS_SELF_UPDATE ? "restarting" : "",
                                        "booting"};

    return event < ETS_LOG_RESUMING ? ets_action_name((ets_action)(event - ETS_LOG_ACTION))
                                    : names[event - ETS_LOG_RESUMING];
}

static void add_target(log_line *line)
{
    if (ETS_SELF_UPDATE && log_target == ETS_TARGET_BOOTLOADER) {
        add(line, " (bootloader)");
    } else if (ETS_IMAGES > 1 && log_target != 0) {
        char text[] = " (image 0)";

        text[sizeof text - 3] = (char)('0' + log_target % 10);
        add(line, text);
    }
}

void ets_log(ets_log_event event, const ets_version *version, ets_status error)
{
    log_line line = {{0}, 0};
    char version_text[ETS_VERSION_TEXT_SIZE];

    if (event < ETS_LOG_ACTION || event > ETS_LOG_BOOTING) {
        return;
    }
    add(&line, "etsboot: ");
    add(&line, name_of(event));
    if (version != NULL) {
        add(&line, " ");
        add(&line, ets_version_text(version_text, version));
        add_target(&line);
    }
    if (error != ETS_OK) {
        add(&line, ": ");
        add(&line, ets_status_name(error));
    }
    ets_port_log(line.text);
}
