/* An application that pulls, on a host device. Each line of standard input is a command:
 *
 *   init SEED INTERVAL RETRY PERMANENT   as after a reset
 *   allow TLS                            other hosts too; 0 makes the own server's link plain
 *   forgive
 *   tell                                 send news with every poll, until the next init
 *   poll BREAK_AFTER PIECE               answers with a line of JSON; see link.h */
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "ets/pull_news.h"
#include "link.h"
#include "port/host/host.h"

static ets_pull pull;
static ets_pull_other_hosts other_hosts;
static ets_pull_news news;
static bool telling;
static uint32_t stored;

static void note_progress(ets_pull_link *link, uint32_t done, uint32_t size)
{
    (void)link;
    if (done > size) {
        abort();
    }
    stored = done;
}

static void run_poll(void *report)
{
    *(ets_pull_report *)report =
        telling ? ets_pull_poll_and_tell(&pull, &news) : ets_pull_poll(&pull);
}

static void poll_and_answer(loopback_link *link)
{
    ets_pull_report report = {.error = ETS_OK};
    char version[ETS_VERSION_TEXT_SIZE];

    link->received = 0;
    link->connections = 0;
    stored = 0;
    const bool powered = ets_host_run(run_poll, &report);
    if (link->socket >= 0) {
        if (powered) {
            abort(); /* a poll must leave the link closed */
        }
        link->link.close(&link->link);
    }
    printf("[\"%s\", \"%s\", %u, \"%s\", %u, %zu, %u, %u, %u]\n",
           powered ? ets_pull_result_name(report.result) : "power-cut",
           ets_status_name(report.error), report.http_status,
           ets_version_text(version, &report.version), report.wait_s, link->received,
           link->connections, stored, ets_pull_target(&pull));
    (void)fflush(stdout);
}

static uint32_t next_number(char **text)
{
    return (uint32_t)strtoul(*text, text, 10);
}

int main(int argc, char **argv)
{
    if (argc < 6 || ets_host_open(argv[1]) == NULL) {
        (void)fputs("usage: pull-device DEVICE_FILE PORT HOST PATH HEADERS [CA.pem]\n", stderr);
        return 2;
    }
    (void)signal(SIGPIPE, SIG_IGN);
    char name[ETS_PULL_HOST_MAX + 1];
    (void)snprintf(name, sizeof name, "%.*s", (int)strcspn(argv[3], ":"), argv[3]);
    loopback_link link = loopback_link_to((uint16_t)next_number(&argv[2]), name, argv[6]);
    /* Filled one member at a time and not zeroed, as a program may: a new member would be junk. */
    ets_pull_config config;
    memset(&config, 0xa5, sizeof config);
    config.link = &link.link;
    config.host = argv[3];
    config.path = argv[4];
    config.headers = argv[5];
    config.progress = note_progress;
    memset(&pull, 0xa5, sizeof pull);
    memset(&other_hosts, 0xa5, sizeof other_hosts);
    char line[128];
    while (fgets(line, sizeof line, stdin) != NULL) {
        char *arguments = line + strcspn(line, " ");
        if (line[0] == 'i') {
            config.seed = next_number(&arguments);
            config.interval_s = next_number(&arguments);
            config.retry_s = next_number(&arguments);
            config.permanent = next_number(&arguments) != 0;
            ets_pull_init(&pull, &config);
            news = (ets_pull_news){0};
            telling = false;
        } else if (line[0] == 't') {
            telling = true;
        } else if (line[0] == 'a') {
            link.secure = next_number(&arguments) != 0;
            ets_pull_allow_other_hosts(&pull, &other_hosts, loopback_link_open_other, link.secure);
        } else if (line[0] == 'f') {
            ets_pull_forgive(&pull);
        } else {
            link.break_after = next_number(&arguments);
            link.piece = next_number(&arguments);
            poll_and_answer(&link);
        }
    }
    return 0;
}
