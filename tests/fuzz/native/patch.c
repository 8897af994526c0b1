/* libFuzzer target. Besides memory safety, it holds the patch decoder to its promises: it reads the
 * patch once and in order, stays within the base, does a bounded amount of work, gives the same
 * result in pieces of any size, and does not forget an error. */
#include <string.h>

#include "fuzz.h"
#include "payload/patch.h"

#define RESULT_MAX 4096U
#define PREFACE 5U

static const uint8_t *stream_bytes;
static const uint8_t *base_bytes;
static size_t next_unread;
static uint32_t base_reads;

static ets_status read_stream(const ets_source *self, uint32_t offset, uint8_t *out, size_t size)
{
    check(offset == next_unread && size > 0 && offset + size <= self->limit);
    memcpy(out, &stream_bytes[offset], size);
    next_unread += size;
    return ETS_OK;
}

static ets_status read_base(const ets_source *self, uint32_t offset, uint8_t *out, size_t size)
{
    check(size > 0 && offset + size <= self->limit);
    memcpy(out, &base_bytes[offset], size);
    base_reads++;
    return ETS_OK;
}

static ets_status decode(const ets_source *stream, const ets_source *base, uint8_t *out,
                         uint32_t size, uint32_t piece)
{
    ets_patch patch;

    next_unread = base_reads = 0;
    ets_status status = ets_patch_open(&patch, stream, base, size);

    for (uint32_t done = 0; done < size; done += piece) {
        const ets_status next =
            ets_patch_read(&patch, &out[done], size - done < piece ? size - done : piece);

        check(status == ETS_OK || next == status);
        status = next;
    }

    const ets_status last = ets_patch_finish(&patch);

    check(last == ETS_ERR_PATCH || (last == ETS_OK && status == ETS_OK));
    check(last != ETS_OK || next_unread == stream->limit);
    check(base_reads <= 4 * ((size + 1) / 2));
    REACHED("a whole delta", last == ETS_OK && patch.base.steps_below[ETS_PATCH_REGIONS] > 0);
    REACHED("a stored result", last == ETS_OK && patch.stored);
    REACHED("a quiet stretch", patch.quiet);
    REACHED("a far jump in the window", patch.distance > ETS_PATCH_WINDOW / 2);
    REACHED("a jump out of the base", patch.offsets[0] + 0x10000 > 0x20000);
    REACHED("a patch that goes on after its result", status == ETS_OK && last != ETS_OK);
    /* There is never a byte more than was announced. */
    check(ets_patch_read(&patch, out, 1) == ETS_ERR_PATCH);
    return last;
}

/* The input: the result's size and the base's size in words, as two bytes each; one less than the
 * size of a piece; the base; and the patch. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size < PREFACE) {
        return 0;
    }

    const uint32_t result_size = (data[0] | (uint32_t)data[1] << 8) % RESULT_MAX;
    const uint32_t left = (uint32_t)size - PREFACE;
    const ets_source base = {read_base, 4 * (data[2] | (uint32_t)data[3] << 8) % (left + 1)};
    const ets_source stream = {read_stream, left - base.limit};
    uint8_t whole[RESULT_MAX];
    uint8_t in_pieces[RESULT_MAX];

    base_bytes = &data[PREFACE];
    stream_bytes = &base_bytes[base.limit];

    const ets_status status = decode(&stream, &base, whole, result_size, RESULT_MAX);

    check(decode(&stream, &base, in_pieces, result_size, data[4] + 1U) == status);
    check(status != ETS_OK || memcmp(whole, in_pieces, result_size) == 0);
    return 0;
}
