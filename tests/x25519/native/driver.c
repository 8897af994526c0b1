/* Reads records of scalar || point || random, and writes the result of each. With an argument,
 * 0, 1 or 2, the result is computed in place of that input. */
#include <stdio.h>

#include "crypto/x25519.h"

int main(int argc, char **argv)
{
    uint8_t inputs[3][32];
    uint8_t apart[32];
    uint8_t *out = argc > 1 ? inputs[argv[1][0] - '0'] : apart;
    while (fread(inputs, sizeof inputs, 1, stdin) == 1) {
        ets_x25519(out, inputs[0], inputs[1], inputs[2]);
        if (fwrite(out, sizeof apart, 1, stdout) != 1 || fflush(stdout) != 0) {
            return 1;
        }
    }
    return 0;
}
