#include "install/log.h"

#include "ets/port.h"

typedef struct {
    char text[80];
    size_t length;
} log_line;

static void add(log_line *line, const char *text)
{
    while (*text != '\0' && line->length < sizeof line->text - 1) {
        line->text[line->length++] = *text++;
    }
}

void ets_log(const char *event, const ets_version *version, ets_status error)
{
    log_line line = {{0}, 0};
    char version_text[ETS_VERSION_TEXT_SIZE];

    add(&line, "etsboot: ");
    add(&line, event);
    if (version != NULL) {
        add(&line, " ");
        add(&line, ets_version_text(version_text, version));
    }
    if (error != ETS_OK) {
        add(&line, ": ");
        add(&line, ets_status_name(error));
    }
    ets_port_log(line.text);
}
