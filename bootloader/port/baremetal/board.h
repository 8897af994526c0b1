/* What a board's folder gives the bare-metal port, beside ets_port_entropy() and
 * ets_port_feed_watchdog() of ets/port.h. docs/porting.md walks through it. */
#ifndef ETS_BAREMETAL_BOARD_H
#define ETS_BAREMETAL_BOARD_H

#include <stddef.h>
#include <stdint.h>

#include "ets/port.h"
#include "ets/status.h"

/* Sets up clocks and the console, and puts them back as a reset leaves them. */
void ets_board_start(void);
void ets_board_stop(void);

/* Sends one byte to the console. */
void ets_board_put(char byte);

/* The caller has checked the bounds and the alignment, and reads the result back. */
ETS_MUST_CHECK ets_status ets_board_program(uint32_t address, const void *data, size_t size);
ETS_MUST_CHECK ets_status ets_board_erase(uint32_t address);

/* Starts the watchdog with a period of ETS_TRIAL_WATCHDOG seconds, unless it is running. */
void ets_board_start_watchdog(void);

/* Until the next reset, bars reading the key, and writing the key, the state, the identity and the
 * bootloader, as far as the chip can. It is called twice. */
void ets_board_lock(void);

/* ETS_OK if the hardware, read afresh, shows all that ets_board_lock() sets. */
ETS_MUST_CHECK ets_status ets_board_check_lock(void);

#endif
