/* This chip has no lock that lasts until a reset: the application can read the key and write the
 * state. docs/boards.md says what the option bytes can do. */
#include "board.h"

void ets_board_lock(void)
{
}

ets_status ets_board_check_lock(void)
{
    return ETS_OK;
}
