#include "store/history.h"

uint32_t ets_history_checksum(const ets_history *history)
{
    uint32_t sum = 0x2d96b3c5U + history->revoked;

    for (unsigned i = 0; i < ETS_ANCHORS_MAX; i++) {
        sum = 3 * sum + (uint32_t)history->marks[i];
        sum = 3 * sum + (uint32_t)(history->marks[i] >> 32);
    }
    return sum;
}

void ets_history_add(ets_history *history, uint64_t sequence, ets_anchor_set signers,
                     ets_anchor_set revokes)
{
    history->checksum -= ets_history_checksum(history);
    history->revoked |= revokes;
    for (unsigned i = 0; i < ETS_ANCHORS_MAX; i++) {
        if ((signers >> i & 1) != 0 && history->marks[i] < sequence) {
            history->marks[i] = sequence;
        }
    }
    history->checksum += ets_history_checksum(history);
}

void ets_history_forget(ets_history *history, ets_anchor_set anchors)
{
    history->checksum -= ets_history_checksum(history);
    for (unsigned i = 0; i < ETS_ANCHORS_MAX; i++) {
        if ((anchors >> i & 1) != 0) {
            history->marks[i] = 0;
        }
    }
    history->checksum += ets_history_checksum(history);
}
