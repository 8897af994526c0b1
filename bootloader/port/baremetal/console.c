#include "board.h"

static void put_text(const char *text)
{
    while (*text != '\0') {
        ets_board_put(*text++);
    }
}

void ets_port_log(const char *line)
{
    put_text(line);
    put_text("\r\n");
}
