/* A thread around the portable pull client. */
#include <errno.h>
#include <string.h>

#include <zephyr/kernel.h>
#include <zephyr/logging/log.h>
#include <zephyr/logging/log_ctrl.h>
#include <zephyr/random/random.h>
#include <zephyr/sys/reboot.h>

#include "ets/pull_news.h"
#include "slot_lock.h"
#include "socket_link.h"

LOG_MODULE_DECLARE(etsboot, CONFIG_ETSBOOT_LOG_LEVEL);

#define SLOT_BUSY_WAIT_S 60

static ets_pull_server server;
static char authority[ETS_PULL_HOST_MAX + sizeof "[]:65535"];
static ets_socket_link connection;
static ets_pull client;
static ets_pull_other_hosts other_hosts;

static K_THREAD_STACK_DEFINE(stack, CONFIG_ETSBOOT_PULL_STACK_SIZE);
static struct k_thread thread;
static K_SEM_DEFINE(woken, 0, 1);

static void install(void)
{
    if (server.ready != NULL) {
        server.ready();
        return;
    }
    LOG_PANIC();
    sys_reboot(SYS_REBOOT_COLD);
}

static ets_pull_report ask_server(void)
{
#ifdef CONFIG_ETSBOOT_NEWS
    static ets_pull_news news;

    return ets_pull_poll_and_tell(&client, &news);
#else
    return ets_pull_poll(&client);
#endif
}

/* Returns the seconds until the next poll. */
static uint32_t poll_once(void)
{
    char version[ETS_VERSION_TEXT_SIZE];

    if (IS_ENABLED(CONFIG_ETSBOOT_SMP) && !ets_slot_take()) {
        return SLOT_BUSY_WAIT_S;
    }
    const ets_pull_report report = ask_server();
    if (IS_ENABLED(CONFIG_ETSBOOT_SMP)) {
        ets_slot_give();
    }
    LOG_INF("pull: %s (version %s, error %s, HTTP %u); next in %u s",
            ets_pull_result_name(report.result), ets_version_text(version, &report.version),
            ets_status_name(report.error), report.http_status, report.wait_s);
    if (report.result == ETS_PULL_READY) {
        install();
    }
    return report.wait_s;
}

static void run(void *unused_1, void *unused_2, void *unused_3)
{
    for (;;) {
        const uint32_t wait_s = poll_once(); /* K_SECONDS() evaluates its argument twice */

        k_sem_take(&woken, K_SECONDS((int64_t)wait_s));
    }
}

/* The Host header: an IPv6 address goes in brackets, and the default port is left out. */
static void write_authority(const ets_pull_server *given)
{
    const int length = snprintk(authority, sizeof authority,
                                strchr(given->host, ':') != NULL ? "[%s]" : "%s", given->host);

    if (given->port != 0) {
        snprintk(authority + length, sizeof authority - (size_t)length, ":%u", given->port);
    }
}

int ets_pull_start(const ets_pull_server *given)
{
    static atomic_t started;

    if (given->host == NULL || given->host[0] == '\0' || strlen(given->host) > ETS_PULL_HOST_MAX ||
        given->path == NULL) {
        return -EINVAL;
    }
    if (given->tls && !IS_ENABLED(CONFIG_NET_SOCKETS_SOCKOPT_TLS)) {
        return -ENOTSUP;
    }
    if (atomic_set(&started, 1) != 0) {
        return -EALREADY;
    }
    write_authority(given);
    server = *given;
    if (server.port == 0) {
        server.port = server.tls ? 443 : 80;
    }
    ets_socket_link_init(&connection, &server);

    const ets_pull_config config = {
        .link = &connection.link,
        .host = authority,
        .path = server.path,
        .headers = server.headers,
        .interval_s = server.interval_s,
        .retry_s = server.retry_s,
        .seed = sys_rand32_get(),
    };
    ets_pull_init(&client, &config);
    ets_pull_allow_other_hosts(&client, &other_hosts, ets_socket_link_open_other, server.tls);
    k_thread_create(&thread, stack, K_THREAD_STACK_SIZEOF(stack), run, NULL, NULL, NULL,
                    K_LOWEST_APPLICATION_THREAD_PRIO, 0, K_NO_WAIT);
    k_thread_name_set(&thread, "ets_pull");
    return 0;
}

void ets_pull_wake(void)
{
    k_sem_give(&woken);
}
