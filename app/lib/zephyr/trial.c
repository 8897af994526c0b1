/* Ends a trial: by the self-test, by the time limit, or by the watchdog. */
#include <zephyr/drivers/watchdog.h>
#include <zephyr/init.h>
#include <zephyr/kernel.h>
#include <zephyr/logging/log.h>
#include <zephyr/logging/log_ctrl.h>
#include <zephyr/sys/reboot.h>

#if defined(CONFIG_ETSBOOT_CHIP_NRF52) && defined(CONFIG_WDT_NRFX)
#include <nrf.h>
#define WATCHDOG_IS_NRF52
#endif

#include "ets/port.h"
#include "ets/zephyr.h"

LOG_MODULE_REGISTER(etsboot, CONFIG_ETSBOOT_LOG_LEVEL);

#ifdef CONFIG_ETSBOOT_OWN_WORK_QUEUE
static K_THREAD_STACK_DEFINE(stack, 2560);
static struct k_work_q own_queue;
static struct k_work_q *const queue = &own_queue;
#else
static struct k_work_q *const queue = &k_sys_work_q;
#endif

static void revert(const char *why)
{
    LOG_ERR("%s: reverting", why);
    LOG_PANIC();
    sys_reboot(SYS_REBOOT_COLD);
}

ets_status ets_finish_trial(bool (*self_test)(void))
{
    if (!ets_on_trial()) {
        return ETS_OK;
    }
    if (!self_test()) {
        revert("the self-test failed");
    }
    ETS_TRY(ets_confirm());
    LOG_INF("confirmed");
    return ETS_OK;
}

static void expire(struct k_work *work)
{
    ARG_UNUSED(work);
    if (ets_on_trial()) {
        revert("not confirmed in time");
    }
}

static K_WORK_DELAYABLE_DEFINE(deadline, expire);

/* The work queue feeds the watchdog, even during a download. */
void ets_port_feed_watchdog(void)
{
}

#ifdef CONFIG_ETSBOOT_WATCHDOG
static const struct device *const watchdog = DEVICE_DT_GET(DT_ALIAS(watchdog0));
static int channel;
static uint32_t timeout_ms = CONFIG_ETSBOOT_WATCHDOG_MS;

/* This shares a queue with the deadline. So a hang either leaves the queue running, and meets the
 * deadline, or stops it, and meets the watchdog. */
static void feed(struct k_work *work)
{
    wdt_feed(watchdog, channel);
    k_work_schedule_for_queue(queue, k_work_delayable_from_work(work), K_MSEC(timeout_ms / 4));
}

static K_WORK_DELAYABLE_DEFINE(feeding, feed);

/* The bootloader has started it, but the driver does not know that. */
static void adopt_watchdog(void)
{
#ifdef WATCHDOG_IS_NRF52
    /* This one keeps its first timeout, and the bootloader may be of another build by now. */
    if (NRF_WDT->RUNSTATUS != 0) {
        timeout_ms = DIV_ROUND_UP(NRF_WDT->CRV * 1000ULL, 32768U);
    }
#endif
    const struct wdt_timeout_cfg timeout = {.window.max = timeout_ms, .flags = WDT_FLAG_RESET_SOC};

    channel = wdt_install_timeout(watchdog, &timeout);
    if (channel < 0 || wdt_setup(watchdog, 0) != 0) {
        LOG_ERR("the watchdog refused a timeout of %u ms", timeout_ms);
    }
    k_work_schedule_for_queue(queue, &feeding, K_NO_WAIT);
}
#endif

static int start(void)
{
#ifdef CONFIG_ETSBOOT_OWN_WORK_QUEUE
    k_work_queue_start(queue, stack, K_THREAD_STACK_SIZEOF(stack), CONFIG_SYSTEM_WORKQUEUE_PRIORITY,
                       NULL);
#endif
#ifdef CONFIG_ETSBOOT_WATCHDOG
    adopt_watchdog();
#endif
    if (CONFIG_ETSBOOT_TRIAL_TIMEOUT_S > 0) {
        k_work_schedule_for_queue(queue, &deadline, K_SECONDS(CONFIG_ETSBOOT_TRIAL_TIMEOUT_S));
    }
    return 0;
}

SYS_INIT(start, APPLICATION, 0);
