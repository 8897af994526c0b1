/* Defines `name` in the place of ets_NAME, which stays as real_NAME. It needs the linker's --wrap.
 */
#ifndef ETS_LAB_WRAP_H
#define ETS_LAB_WRAP_H

#define WRAP(type, name, parameters)                          \
    type real_##name parameters __asm__("__real_ets_" #name); \
    type name parameters __asm__("__wrap_ets_" #name);        \
    type name parameters

#endif
