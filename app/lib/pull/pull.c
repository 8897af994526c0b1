/* One poll: choose a release, download it, request it, and say when to poll again. */
#include "ets/pull.h"

#include <string.h>

#include "steps.h"

#define DEFAULT_INTERVAL_S 3600U
#define DEFAULT_RETRY_S 10U
#define WAIT_MAX_S (366U * 24 * 3600)

/* Not inlined, so that the index is off the stack before a signature is checked. */
__attribute__((noinline)) static bool choose(ets_poll *poll, ets_index_entry *chosen)
{
    ets_index index;
    return ets_poll_read_index(poll, &index) && ets_poll_choose(poll, &index, 0, chosen);
}

static void update_application(ets_poll *poll)
{
    ets_index_entry chosen;
    const ets_pull_offer *offer = &chosen.offer;
    if (choose(poll, &chosen) && ets_poll_was_not_refused(poll, offer) &&
        ets_poll_was_not_reverted(poll, offer) && ets_poll_download(poll, offer)) {
        ets_poll_request(poll, 0);
    }
}

static void run(ets_poll *poll)
{
    const ets_pull *pull = poll->pull;
    if (!ets_http_config_valid(&pull->config)) {
        ets_poll_stop(poll, ETS_PULL_BAD_CONFIG, ETS_OK);
    } else if (ets_on_trial()) {
        ets_poll_stop(poll, ETS_PULL_ON_TRIAL, ETS_OK);
    } else if (pull->ready) {
        poll->report.version = pull->version;
        poll->target = pull->target;
        ets_poll_stop(poll, ETS_PULL_READY, ETS_OK);
    } else if (ETS_PULL_TARGETS > 1) {
        ets_poll_every_target(poll);
    } else {
        update_application(poll);
    }
}

/* Uniform from half to one and a half times `mean`, so that a fleet drifts apart. */
static uint32_t jittered(ets_pull *pull, uint32_t mean)
{
    /* A linear congruential generator; only its high bits are used. */
    pull->jitter = pull->jitter * 1664525U + 1013904223U;
    return mean - mean / 2 + (uint32_t)((uint64_t)pull->jitter * mean >> 32);
}

static uint32_t next_wait(const ets_poll *poll)
{
    ets_pull *pull = poll->pull;
    const ets_pull_result result = poll->report.result;
    if (result != ETS_PULL_LINK_FAILED && result != ETS_PULL_BAD_RESPONSE &&
        result != ETS_PULL_FLASH_FAILED) {
        pull->failures = 0;
        return jittered(pull, pull->config.interval_s);
    }
    pull->failures = poll->advanced ? 1 : pull->failures + 1;
    /* Progress earns a quick retry, but erasures are never forgiven: a server that keeps making us
     * start again must not wear out the flash. */
    uint32_t setbacks = pull->failures > pull->erasures ? pull->failures : pull->erasures;
    uint32_t wait = pull->config.retry_s;
    for (; setbacks > 1 && wait < pull->config.interval_s; setbacks--) {
        wait *= 2;
    }
    return jittered(pull, wait < pull->config.interval_s ? wait : pull->config.interval_s);
}

static uint32_t seconds(uint32_t asked, uint32_t otherwise)
{
    if (asked == 0) {
        return otherwise;
    }
    return asked < WAIT_MAX_S ? asked : WAIT_MAX_S;
}

void ets_pull_init(ets_pull *pull, const ets_pull_config *config)
{
    memset(pull, 0, sizeof *pull);
    pull->config = *config;
    pull->config.interval_s = seconds(config->interval_s, DEFAULT_INTERVAL_S);
    pull->config.retry_s = seconds(config->retry_s, DEFAULT_RETRY_S);
    /* The odd factor spreads serial numbers, and the kid helps a fleet that has no better seed. */
    uint32_t from_kid;
    memcpy(&from_kid, ets_device_kid(), sizeof from_kid);
    pull->jitter = (config->seed * 0x9e3779b1U) ^ from_kid;
}

void ets_pull_allow_other_hosts(ets_pull *pull, ets_pull_other_hosts *memory,
                                ets_pull_open_other *open, bool tls)
{
    memory->open = open;
    memory->tls = tls;
    pull->others = open != NULL ? memory : NULL;
}

ets_pull_report ets_pull_poll(ets_pull *pull)
{
    ets_poll poll = {.pull = pull, .http.route = {.config = &pull->config, .others = pull->others}};
    run(&poll);
    ets_http_close(&poll.http);
    pull->ready = pull->ready || poll.report.result == ETS_PULL_READY;
    pull->version = poll.report.version;
    pull->target = poll.target;
    poll.report.http_status = poll.http.status;
    poll.report.wait_s = next_wait(&poll);
    return poll.report;
}

void ets_pull_forgive(ets_pull *pull)
{
    pull->forgive = true;
    memset(pull->history, 0, sizeof pull->history);
    pull->has_record = false;
}

uint32_t ets_pull_target(const ets_pull *pull)
{
    return pull->target;
}

const char *ets_pull_result_name(ets_pull_result result)
{
    static const char *const names[] = {
        [ETS_PULL_READY] = "ready",
        [ETS_PULL_UP_TO_DATE] = "up-to-date",
        [ETS_PULL_NO_RELEASE] = "no-release",
        [ETS_PULL_ON_TRIAL] = "on-trial",
        [ETS_PULL_FAILED_BEFORE] = "failed-before",
        [ETS_PULL_REFUSED] = "refused",
        [ETS_PULL_LINK_FAILED] = "link-failed",
        [ETS_PULL_BAD_RESPONSE] = "bad-response",
        [ETS_PULL_FLASH_FAILED] = "flash-failed",
        [ETS_PULL_BAD_CONFIG] = "bad-config",
    };
    return (size_t)result < sizeof names / sizeof names[0] ? names[result] : "unknown";
}
