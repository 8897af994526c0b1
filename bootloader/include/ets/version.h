/* An image's version, as in MCUboot's header. */
#ifndef ETS_VERSION_H
#define ETS_VERSION_H

#include <stdint.h>

typedef struct {
    uint8_t major;
    uint8_t minor;
    uint16_t revision;
    uint32_t build;
} ets_version;

#define ETS_VERSION_TEXT_SIZE sizeof "255.255.65535+4294967295"

/* Writes "1.2.3+4" with its terminator, and returns `text`. */
char *ets_version_text(char text[ETS_VERSION_TEXT_SIZE], const ets_version *version);

#endif
