/* Put your product's own checks here. This one looks for a stuck button: hold the board's second
 * button, if it has one, while an update starts, and it is reverted. */
#include <zephyr/drivers/gpio.h>

#include "example.h"

bool self_test(void)
{
    static const struct gpio_dt_spec button = GPIO_DT_SPEC_GET_OR(DT_ALIAS(sw1), gpios, {0});

    if (button.port == NULL) {
        return true;
    }
    return gpio_is_ready_dt(&button) && gpio_pin_configure_dt(&button, GPIO_INPUT) == 0 &&
           gpio_pin_get_dt(&button) == 0;
}
