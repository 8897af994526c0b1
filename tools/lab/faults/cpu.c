/* Executes the operations that etslab/faults/thumb.py decodes. */
#include "machine.h"

/* A run counts as hung after so many instructions with no call and no return. */
#define LONGEST_LOOP 2000000U

/* In the order of thumb.Kind. */
enum {
    UNDECODED,
    UNDEFINED,
    NOTHING,
    WAIT,
    SPIN,
    IT,
    AND,
    BIC,
    ORR,
    ORN,
    EOR,
    SHIFT,
    ADD,
    ADC,
    SUB,
    SBC,
    RSB,
    INSERT,
    EXTRACT,
    MULTIPLY,
    MULTIPLY_HALVES,
    MULTIPLY_LONG,
    DIVIDE,
    SATURATE,
    CLZ,
    REV,
    REV16,
    RBIT,
    LOAD,
    STORE,
    STORE_EXCLUSIVE,
    LOAD_PAIR,
    STORE_PAIR,
    LOAD_MANY,
    STORE_MANY,
    BRANCH,
    BRANCH_IF_ZERO,
    CALL,
    EXCHANGE,
    TABLE,
    STACK_POINTER,
};

/* thumb.Option. */
enum {
    FLAGS = 1,
    FLAGS_OUTSIDE_IT = 2,
    SIGNED = 4,
    NEGATED = 8,
    WRITE_BACK = 16,
    AFTER = 32,
    ACCUMULATE = 64,
    ROTATED = 128,
};

enum {
    LSL,
    LSR,
    ASR,
    ROR,
    RRX,
    ALWAYS = 14,
    SAME_CARRY = 2,
    USES_PSP = 2,
};

/* What stays in the host's registers. Each function here is compiled twice, with `recording` a
 * constant. */
typedef struct {
    machine *m;
    bool recording;
    span code;
    const operation *operations;
    uint32_t pc, it;
} cpu;

INLINE uint32_t get(const cpu *c, unsigned r)
{
    if (c->recording && r != NIL) {
        calls_read(c->m, r, WHOLE);
    }
    return c->m->cell[r];
}

INLINE void set(const cpu *c, unsigned r, uint32_t value)
{
    if (c->recording) {
        calls_write(c->m, r, WHOLE);
    }
    c->m->cell[r] = value;
}

/* Lets the compiler drop the test in peek() and poke(). */
INLINE void assume_recording(const cpu *c)
{
    if (c->recording != (c->m->recording != 0)) {
        __builtin_unreachable();
    }
}

INLINE uint32_t load(const cpu *c, uint32_t address, unsigned size)
{
    machine *m = c->m;
    assume_recording(c);
    if (address % 4 + size <= 4) {
        if (address - RAM_ADDRESS < RAM_SIZE) {
            const uint32_t cell = RAM + (address - RAM_ADDRESS) / 4;
            return peek(m, cell, mask_of(address, size)) >> 8 * (address % 4);
        }
        if (within(c->code, address)) { /* no run goes on once that has changed */
            return (m->cell[FLASH + address / 4] & mask_of(address, size)) >> 8 * (address % 4);
        }
        if (address < FLASH_SIZE && !within(m->key, address)) {
            return peek(m, FLASH + address / 4, mask_of(address, size)) >> 8 * (address % 4);
        }
    }
    return chip_load(m, address, size);
}

INLINE void store(const cpu *c, uint32_t address, unsigned size, uint32_t value)
{
    assume_recording(c);
    if (address % 4 + size <= 4 && address - RAM_ADDRESS < RAM_SIZE) {
        const uint32_t cell = RAM + (address - RAM_ADDRESS) / 4;
        poke(c->m, cell, mask_of(address, size), value << 8 * (address % 4));
    } else {
        chip_store(c->m, address, size, value);
    }
}

INLINE bool holds(const cpu *c, unsigned condition)
{
    bool result;
    switch (condition / 2) {
    case 0:
        result = get(c, ZERO);
        break;
    case 1:
        result = get(c, CARRY);
        break;
    case 2:
        result = get(c, NEGATIVE);
        break;
    case 3:
        result = get(c, OVERFLOW);
        break;
    case 4:
        result = get(c, CARRY) && !get(c, ZERO);
        break;
    case 5:
        result = get(c, NEGATIVE) == get(c, OVERFLOW);
        break;
    case 6:
        result = get(c, NEGATIVE) == get(c, OVERFLOW) && !get(c, ZERO);
        break;
    default:
        return true;
    }
    return result != (condition & 1);
}

INLINE uint32_t rotate(uint32_t value, unsigned count)
{
    return value >> (count & 31) | value << (-count & 31);
}

INLINE uint32_t shifted(const cpu *c, uint32_t value, unsigned type, unsigned count,
                        uint32_t *carry)
{
    if (count == 0) {
        return value;
    }
    const unsigned most = count < 33 ? count : 33;
    switch (__builtin_expect(type, ROR)) {
    case ROR:
        *carry = rotate(value, count) >> 31;
        return rotate(value, count);
    case LSL:
        *carry = (uint64_t)value << most >> 32 & 1;
        return (uint32_t)((uint64_t)value << most);
    case LSR:
        *carry = (uint64_t)value >> (most - 1) & 1;
        return (uint32_t)((uint64_t)value >> most);
    case ASR:
        *carry = (int64_t)(int32_t)value >> (most - 1) & 1;
        return (uint32_t)((int64_t)(int32_t)value >> most);
    default:
        *carry = value & 1;
        return value >> 1 | get(c, CARRY) << 31;
    }
}

/* The second operand: a shifted register plus an immediate. Most instructions have only one. */
INLINE uint32_t second(const cpu *c, const operation *op, uint32_t *carry)
{
    return shifted(c, get(c, op->m), op->shift, op->amount, carry) + op->immediate;
}

INLINE flow go_indirectly(cpu *c, uint32_t target)
{
    if (target % 2 == 0) {
        halt(c->m, CRASHED);
    }
    c->pc = target & ~1U;
    return WENT_INDIRECTLY;
}

INLINE flow deliver(cpu *c, unsigned r, uint32_t value)
{
    if (r == PC) {
        return go_indirectly(c, value | 1);
    }
    set(c, r, r == SP ? value & ~3U : value);
    return WENT_ON;
}

INLINE flow deliver_loaded(cpu *c, unsigned r, uint32_t value)
{
    return r == PC ? go_indirectly(c, value) : deliver(c, r, value);
}

INLINE flow logical(cpu *c, const operation *op, bool flags, uint32_t result, uint32_t carry)
{
    if (flags) {
        set(c, NEGATIVE, result >> 31);
        set(c, ZERO, result == 0);
        if (op->options & ROTATED) {
            set(c, CARRY, op->immediate >> 31);
        } else if (carry != SAME_CARRY) {
            set(c, CARRY, carry);
        }
    }
    return deliver(c, op->d, result);
}

INLINE flow sum(cpu *c, const operation *op, bool flags, uint32_t x, uint32_t y, uint32_t carry)
{
    const uint64_t wide = (uint64_t)x + y + carry;
    const uint32_t result = (uint32_t)wide;
    if (flags) {
        set(c, NEGATIVE, result >> 31);
        set(c, ZERO, result == 0);
        set(c, CARRY, (uint32_t)(wide >> 32));
        set(c, OVERFLOW, ((x ^ result) & (y ^ result)) >> 31);
    }
    return deliver(c, op->d, result);
}

INLINE uint32_t extend(uint32_t value, unsigned bits, bool is_signed)
{
    value <<= 32 - bits;
    return is_signed ? (uint32_t)((int32_t)value >> (32 - bits)) : value >> (32 - bits);
}

INLINE void multiply_long(const cpu *c, const operation *op)
{
    const uint32_t x = get(c, op->n);
    const uint32_t y = get(c, op->m);
    uint64_t result =
        op->options & SIGNED ? (uint64_t)((int64_t)(int32_t)x * (int32_t)y) : (uint64_t)x * y;
    if (op->options & ACCUMULATE) {
        result += get(c, op->d) + ((uint64_t)get(c, op->a) << op->amount);
    }
    set(c, op->d, (uint32_t)result);
    set(c, op->a, (uint32_t)(result >> 32));
}

INLINE uint32_t divide(uint32_t x, uint32_t y, bool is_signed)
{
    if (y == 0) {
        return 0;
    }
    return is_signed ? (uint32_t)((int64_t)(int32_t)x / (int32_t)y) : x / y;
}

/* As SSAT does. Nothing here reads the Q flag. */
INLINE uint32_t saturate(int32_t x, unsigned bits)
{
    const int32_t most = (int32_t)((1U << (bits - 1)) - 1);
    if (x > most) {
        return (uint32_t)most;
    }
    return (uint32_t)(x < -most - 1 ? -most - 1 : x);
}

INLINE uint32_t reverse_bits(uint32_t x)
{
    uint32_t result = 0;
    for (unsigned bit = 0; bit < 32; bit++) {
        result |= (x >> bit & 1) << (31 - bit);
    }
    return result;
}

/* The address of a load or store. It moves the base register too, if the instruction does. */
INLINE uint32_t address_of(const cpu *c, const operation *op)
{
    const uint32_t base = get(c, op->n);
    const uint32_t moved = base + (get(c, op->m) << op->amount) + op->immediate;
    if (op->options & WRITE_BACK) {
        set(c, op->n, moved);
    }
    return op->options & AFTER ? base : moved;
}

INLINE bool aligned(const cpu *c, uint32_t address)
{
    if (address % 4 != 0) {
        halt(c->m, CRASHED);
    }
    return address % 4 == 0;
}

INLINE flow transfer_many(cpu *c, const operation *op, bool loading)
{
    const uint32_t base = get(c, op->n);
    const uint32_t moved = op->options & NEGATED ? base - op->width : base + op->width;
    uint32_t address = op->options & NEGATED ? moved : base;
    flow next = WENT_ON;

    for (uint32_t left = aligned(c, base) ? op->immediate : 0; left != 0; left &= left - 1) {
        const unsigned r = (unsigned)__builtin_ctz(left);
        if (c->recording && op->n == SP && r < SP && address - RAM_ADDRESS < RAM_SIZE) {
            (loading ? calls_pop : calls_push)(c->m, RAM + (address - RAM_ADDRESS) / 4, r);
        } else if (!loading) {
            store(c, address, 4, get(c, r));
        } else if (r == PC) {
            next = go_indirectly(c, load(c, address, 4));
        } else {
            set(c, r, load(c, address, 4));
        }
        address += 4;
    }
    if (op->options & WRITE_BACK) {
        set(c, op->n, moved);
    }
    return next;
}

/* MRS and MSR of MSP and PSP, and MSR of CONTROL, which chooses between them. */
INLINE void move_stack_pointer(const cpu *c, const operation *op)
{
    const uint32_t in_use = get(c, CONTROL) & USES_PSP;
    const unsigned named = in_use == op->immediate ? SP : OTHER_SP;
    if (op->d == CONTROL) {
        set(c, CONTROL, get(c, op->m));
        if ((get(c, CONTROL) & USES_PSP) != in_use) {
            const uint32_t other = get(c, OTHER_SP);
            set(c, OTHER_SP, get(c, SP));
            set(c, SP, other);
        }
    } else if (op->d == SP) {
        set(c, named, get(c, op->m) & ~3U);
    } else {
        set(c, op->d, get(c, named));
    }
}

INLINE flow execute(cpu *c, const operation *op, bool flags)
{
    uint32_t carry = SAME_CARRY;
    uint32_t x;
    uint32_t y;

    switch (op->kind) {
    case NOTHING:
        return WENT_ON;
    case WAIT:
        halt(c->m, IDLE);
        return WENT_ON;
    case SPIN:
        halt(c->m, HUNG);
        return WENT_ON;
    case IT:
        c->it = op->immediate;
        return WENT_ON;
    case AND:
        x = get(c, op->n) & second(c, op, &carry);
        return logical(c, op, flags, x, carry);
    case BIC:
        x = get(c, op->n) & ~second(c, op, &carry);
        return logical(c, op, flags, x, carry);
    case ORR:
        x = get(c, op->n) | second(c, op, &carry);
        return logical(c, op, flags, x, carry);
    case ORN:
        x = get(c, op->n) | ~second(c, op, &carry);
        return logical(c, op, flags, x, carry);
    case EOR:
        x = get(c, op->n) ^ second(c, op, &carry);
        return logical(c, op, flags, x, carry);
    case SHIFT:
        x = shifted(c, get(c, op->n), op->shift, get(c, op->m) & 0xff, &carry);
        return logical(c, op, flags, x, carry);
    case ADD:
        return sum(c, op, flags, get(c, op->n), second(c, op, &carry), 0);
    case ADC:
        return sum(c, op, flags, get(c, op->n), second(c, op, &carry), get(c, CARRY));
    case SUB:
        return sum(c, op, flags, get(c, op->n), ~second(c, op, &carry), 1);
    case SBC:
        return sum(c, op, flags, get(c, op->n), ~second(c, op, &carry), get(c, CARRY));
    case RSB:
        return sum(c, op, flags, ~get(c, op->n), second(c, op, &carry), 1);
    case INSERT:
        y = WHOLE >> (32 - op->width) << op->a;
        return deliver(c, op->d, (get(c, op->n) & ~y) | (second(c, op, &carry) & y));
    case EXTRACT:
        y = extend(rotate(get(c, op->m), op->amount), op->width, op->options & SIGNED);
        return deliver(c, op->d, get(c, op->n) + y);
    case MULTIPLY:
        x = get(c, op->n) * get(c, op->m);
        return logical(c, op, flags, get(c, op->a) + (op->options & NEGATED ? -x : x), carry);
    case MULTIPLY_HALVES:
        x = extend(get(c, op->n) >> op->shift, 16, true);
        y = extend(get(c, op->m) >> op->amount, 16, true);
        return deliver(c, op->d, get(c, op->a) + x * y);
    case MULTIPLY_LONG:
        multiply_long(c, op);
        return WENT_ON;
    case DIVIDE:
        return deliver(c, op->d, divide(get(c, op->n), get(c, op->m), op->options & SIGNED));
    case SATURATE:
        return deliver(c, op->d, saturate((int32_t)second(c, op, &carry), op->width));
    case CLZ:
        x = get(c, op->m);
        return deliver(c, op->d, x == 0 ? 32 : (uint32_t)__builtin_clz(x));
    case REV:
        return deliver(c, op->d, __builtin_bswap32(get(c, op->m)));
    case REV16:
        return deliver(c, op->d, rotate(__builtin_bswap32(get(c, op->m)), 16));
    case RBIT:
        return deliver(c, op->d, reverse_bits(get(c, op->m)));
    case LOAD:
        x = address_of(c, op);
        if (op->width == 4) {
            return deliver_loaded(c, op->d, load(c, x, 4));
        }
        return deliver(c, op->d,
                       extend(load(c, x, op->width), 8 * op->width, op->options & SIGNED));
    case STORE:
        y = get(c, op->d);
        x = address_of(c, op);
        if (op->width == 4) {
            store(c, x, 4, y);
        } else {
            store(c, x, op->width, y);
        }
        return WENT_ON;
    case STORE_EXCLUSIVE:
        store(c, address_of(c, op), op->width, get(c, op->a));
        return deliver(c, op->d, 0);
    case LOAD_PAIR:
        x = address_of(c, op);
        if (aligned(c, x)) {
            set(c, op->d, load(c, x, 4));
            set(c, op->a, load(c, x + 4, 4));
        }
        return WENT_ON;
    case STORE_PAIR:
        x = address_of(c, op);
        if (aligned(c, x)) {
            store(c, x, 4, get(c, op->d));
            store(c, x + 4, 4, get(c, op->a));
        }
        return WENT_ON;
    case LOAD_MANY:
        return transfer_many(c, op, true);
    case STORE_MANY:
        return transfer_many(c, op, false);
    case BRANCH:
        if (holds(c, op->condition)) {
            c->pc = op->immediate;
        }
        return WENT_ON;
    case BRANCH_IF_ZERO:
        if ((get(c, op->n) == 0) != ((op->options & NEGATED) != 0)) {
            c->pc = op->immediate;
        }
        return WENT_ON;
    case CALL:
        x = get(c, op->m) + op->immediate;
        set(c, LR, c->pc | 1);
        (void)go_indirectly(c, x);
        return CALLED;
    case EXCHANGE:
        return go_indirectly(c, get(c, op->m));
    case TABLE:
        c->pc += 2 * load(c, address_of(c, op), op->width);
        return WENT_ON;
    case STACK_POINTER:
        move_stack_pointer(c, op);
        return WENT_ON;
    default:
        halt(c->m, CRASHED);
        return WENT_ON;
    }
}

INLINE flow step(cpu *c)
{
    machine *m = c->m;
    if (__builtin_expect(!within(c->code, c->pc), 0)) {
        halt(m, chip_may_execute(m, c->pc) ? JUMPED : CRASHED);
        return PASSED_OVER;
    }
    const operation *op = &c->operations[(c->pc - c->code.start) / 2];
    if (__builtin_expect(op->kind == UNDECODED, 0)) {
        m->decode(c->pc);
    }
    c->pc += op->size;

    const uint32_t it = c->it;
    unsigned setting = FLAGS | FLAGS_OUTSIDE_IT;
    if (__builtin_expect(it != 0, 0)) {
        c->it = it % 8 == 0 ? 0 : (it & 0xe0) | (it << 1 & 0x1f);
        setting = FLAGS;
        if (!holds(c, it >> 4)) {
            return PASSED_OVER;
        }
    }
    return execute(c, op, op->options & setting);
}

/* Runs to a stop, a call or a return. */
INLINE flow burst(machine *m, uint64_t until, bool recording)
{
    cpu c = {m, recording, m->code, m->operations, m->pc, m->it};
    uint64_t time = m->time;
    flow next;
    do {
        next = step(&c);
    } while (++time < until && m->stop == PAUSED && next < CALLED);
    m->pc = c.pc;
    m->it = c.it;
    m->interpreted += time - m->time;
    m->time = time;
    return next;
}

static __attribute__((noinline)) flow burst_plainly(machine *m, uint64_t until)
{
    return burst(m, until, false);
}

flow cpu_step(machine *m)
{
    return burst_plainly(m, 0);
}

static uint64_t earlier(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

stop machine_run(machine *m, uint64_t until)
{
    uint64_t hung_at = m->time + LONGEST_LOOP;
    m->stop = PAUSED;
    while (m->time < until && m->stop == PAUSED) {
        if (m->recording && !calls_have_room(m, 0)) {
            m->recording = 0;
        }
        const uint64_t end = earlier(until, hung_at);
        const flow next = m->recording ? burst(m, earlier(end, m->time + RECORDED_BURST), true)
                                       : burst_plainly(m, end);
        if (next == CALLED && m->stop == PAUSED && !m->exact && m->it == 0) {
            calls_enter(m, until);
        } else if (next == WENT_INDIRECTLY && m->stop == PAUSED && m->recording) {
            calls_leave(m);
        }
        if (next >= CALLED) {
            hung_at = m->time + LONGEST_LOOP;
        } else if (m->time == hung_at) {
            halt(m, HUNG);
        }
    }
    m->recording = 0; /* a fault may come next, so no open call is remembered */
    return m->stop;
}
