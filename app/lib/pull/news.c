/* News is a GET for a file that does not exist. The server's access log is what receives it. */
#include "ets/pull_news.h"

#include <string.h>

#include "http.h"

/* Logs are rotated, and a CDN may drop a line, so news is told again after this many polls. */
#define POLLS_BETWEEN_REPEATS 24U
#define DOUBLINGS_MAX 31U

/* The places in `told`, after those of the images. */
enum {
    IMAGES_MAX = 4,
    BOOTLOADER_PLACE = IMAGES_MAX,
    REFUSAL_PLACE
};

/* FNV-1a, but never 0. It only has to notice a change. */
static uint32_t hash_of(const char *text)
{
    uint32_t hash = 2166136261U;

    for (; *text != '\0'; text++) {
        hash = (hash ^ (uint8_t)*text) * 16777619U;
    }
    return hash | 1U;
}

/* Sends `text` unless it has been told. Any status will do, since the request was logged. False if
 * the server did not answer. */
static bool tell(ets_http *http, const char *text, uint32_t *told, bool remember)
{
    const ets_http_range whole = {0, ETS_HTTP_END_OF_FILE};
    ets_http_range given;

    if (hash_of(text) == *told) {
        return true;
    }
    (void)ets_http_get(http, text, whole, &given);
    if (http->status != 0 && remember) {
        *told = hash_of(text);
    }
    return http->status != 0;
}

static void tell_all(const ets_pull *pull, ets_pull_news *news, const ets_pull_report *report)
{
    ets_http http = {.route = {.config = &pull->config, .others = pull->others}};
    char text[ETS_NEWS_SIZE];
    /* After a bad response, whoever answers may be a captive portal and not our server. */
    const bool remember = report->result != ETS_PULL_BAD_RESPONSE;
    bool answered = true;

    for (uint32_t place = 0; answered && place <= BOOTLOADER_PLACE; place++) {
        const uint32_t target = place == BOOTLOADER_PLACE ? ETS_TARGET_BOOTLOADER : place;

        if (ets_has_target(target)) {
            answered = tell(&http, ets_news_of_outcome(text, target), &news->told[place], remember);
        }
    }
    if (answered &&
        (report->result == ETS_PULL_REFUSED || report->result == ETS_PULL_FLASH_FAILED)) {
        ets_news_of_refusal(text, ets_pull_target(pull), &report->version, report->error);
        tell(&http, text, &news->told[REFUSAL_PLACE], remember);
    }
    ets_http_close(&http);
}

/* Scales the poll's jittered interval down to retry_s, doubled for each poll of this trial. No
 * other wait is cut short: those protect the flash and the server. */
static uint32_t wait_on_trial(const ets_pull *pull, ets_pull_news *news, uint32_t wait_s)
{
    const uint32_t doublings =
        news->trial_polls < DOUBLINGS_MAX ? news->trial_polls++ : DOUBLINGS_MAX;
    const uint64_t mean = (uint64_t)pull->config.retry_s << doublings;

    if (mean >= pull->config.interval_s) {
        return wait_s;
    }
    const uint32_t scaled = (uint32_t)(wait_s * mean / pull->config.interval_s);
    return scaled > 0 ? scaled : 1;
}

ets_pull_report ets_pull_poll_and_tell(ets_pull *pull, ets_pull_news *news)
{
    ets_pull_report report = ets_pull_poll(pull);

    if (report.result == ETS_PULL_ON_TRIAL) {
        report.wait_s = wait_on_trial(pull, news, report.wait_s);
    } else {
        news->trial_polls = 0;
    }
    if (report.result == ETS_PULL_BAD_CONFIG || report.result == ETS_PULL_LINK_FAILED) {
        return report;
    }
    if (news->polls >= POLLS_BETWEEN_REPEATS) {
        news->polls = 0;
        memset(news->told, 0, sizeof news->told);
    }
    news->polls++;
    tell_all(pull, news, &report);
    return report;
}
