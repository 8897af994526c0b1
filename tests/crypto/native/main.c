/* Serves operate() on standard input and output. A request is the number of arguments, then each
 * one's size and bytes; the reply is the result, then each one's bytes. Every argument has an
 * allocation of its exact size, so that the sanitizer sees any step outside it. */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>

#include "operations.h"

#define MAX_ARGUMENTS 8U

static void require(int condition)
{
    if (!condition) {
        abort();
    }
}

int main(void)
{
    uint32_t count;
    while (fread(&count, sizeof count, 1, stdin) == 1) {
        buffer arguments[MAX_ARGUMENTS];
        require(count <= MAX_ARGUMENTS);
        for (size_t i = 0; i < count; i++) {
            uint32_t size;
            require(fread(&size, sizeof size, 1, stdin) == 1);
            arguments[i] = (buffer){malloc(size), size};
            require(fread(arguments[i].data, 1, size, stdin) == size);
        }
        const uint32_t result = operate(arguments);
        require(fwrite(&result, sizeof result, 1, stdout) == 1);
        for (size_t i = 0; i < count; i++) {
            require(fwrite(arguments[i].data, 1, arguments[i].size, stdout) == arguments[i].size);
            free(arguments[i].data);
        }
        require(fflush(stdout) == 0);
    }
    return 0;
}
