/* What the library needs to run under etslab.cortex_m, with no start-up code. */
#include <stddef.h>
#include <stdint.h>

#include "kems.h"

typedef void (*function)(void);

/* The functions that the linker must keep. */
const function lab_functions[] = {
    (function)lab_select, (function)lab_keygen,       (function)lab_encaps,
    (function)lab_decaps, (function)lab_signer_check,
};

// NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp): newlib's names
void *_sbrk(ptrdiff_t increment);
_Noreturn void _exit(int status);

/* The heap holds a few hash and cipher states at a time. */
void *_sbrk(ptrdiff_t increment)
{
    static _Alignas(8) uint8_t heap[4096];
    static size_t used;
    if (increment < 0 || (size_t)increment > sizeof heap - used) {
        return (void *)-1;
    }
    used += (size_t)increment;
    return heap + used - increment;
}

/* The emulator reports the trap as an error. */
_Noreturn void _exit(int status)
{
    (void)status;
    __builtin_trap();
}
// NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp)
