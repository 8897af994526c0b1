/* For a port whose geometry has the addresses at which the flash can be read. A port's own
 * definition takes the place of this one. */
#include "ets/port.h"

__attribute__((weak)) const void *ets_port_state(void)
{
    /* NOLINTNEXTLINE(performance-no-int-to-ptr) */
    return (const void *)(uintptr_t)ets_port_geometry()->area[ETS_AREA_STATE].address;
}
