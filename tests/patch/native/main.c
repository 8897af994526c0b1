/* Decodes each case on stdin: five words (the sizes of the patch, the base and the result, the
 * size of a piece, and how many reads succeed), the patch and the base. Answers each with a word of
 * status and the result. Every buffer has its exact size, for the address sanitizer. */
#include <stdio.h>
#include <stdlib.h>

#include "decode.h"

static uint8_t *allocate(uint32_t size)
{
    uint8_t *bytes = calloc(size == 0 ? 1 : size, 1);

    if (bytes == NULL) {
        abort();
    }
    return bytes;
}

static uint8_t *receive(uint32_t size)
{
    uint8_t *bytes = allocate(size);

    if (fread(bytes, 1, size, stdin) != size) {
        abort();
    }
    return bytes;
}

int main(void)
{
    struct {
        uint32_t patch_size, base_size, size, piece, good_reads;
    } job;

    while (fread(&job, sizeof job, 1, stdin) == 1) {
        uint8_t *patch = receive(job.patch_size);
        uint8_t *base = receive(job.base_size);
        uint8_t *out = allocate(job.size);
        const uint32_t status = decode(patch, job.patch_size, base, job.base_size, out, job.size,
                                       job.piece, job.good_reads);

        if (fwrite(&status, sizeof status, 1, stdout) != 1 ||
            fwrite(out, 1, job.size, stdout) != job.size) {
            abort();
        }
        free(patch);
        free(base);
        free(out);
    }
    return 0;
}
