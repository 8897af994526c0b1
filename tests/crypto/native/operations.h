#ifndef OPERATIONS_H
#define OPERATIONS_H

#include <stddef.h>
#include <stdint.h>

/* An argument, which an operation may also write to. A number is four bytes, little-endian. */
typedef struct {
    uint8_t *data;
    size_t size;
} buffer;

/* The first argument is the operation's name, with its terminator. */
uint32_t operate(const buffer *arguments);

#endif
