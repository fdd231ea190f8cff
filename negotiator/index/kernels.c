#include "negotiator/index/kernels.h"

#include <math.h>

/* The choice is made while the program is being linked, which is too early for ThreadSanitizer. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define KERNEL __attribute__((target_clones("arch=x86-64-v4", "avx2", "default"), optimize("O3")))
#else
#define KERNEL
#endif

#define BITS_4(n) (Mask)1 << (n), (Mask)2 << (n), (Mask)4 << (n), (Mask)8 << (n)
#define BITS_16(n) BITS_4(n), BITS_4((n) + 4), BITS_4((n) + 8), BITS_4((n) + 12)
/* Loading a lane's bit vectorises on every instruction set; shifting by the lane does not. */
static const Mask bits[LANE_COUNT] = {BITS_16(0), BITS_16(16), BITS_16(32), BITS_16(48)};

#define RETURN_MASK(condition)                    \
    do {                                          \
        Mask mask = 0;                            \
        for (int i = 0; i < LANE_COUNT; i++)      \
            mask |= bits[i] & -(Mask)(condition); \
        return mask;                              \
    } while (0)

#define COMPARE(op, left, right)        \
    switch (op) {                       \
    case OP_LESS:                       \
        RETURN_MASK((left) < (right));  \
    case OP_LESS_OR_EQUAL:              \
        RETURN_MASK((left) <= (right)); \
    case OP_GREATER:                    \
        RETURN_MASK((left) > (right));  \
    case OP_GREATER_OR_EQUAL:           \
        RETURN_MASK((left) >= (right)); \
    case OP_EQUAL:                      \
        RETURN_MASK((left) == (right)); \
    default:                            \
        RETURN_MASK((left) != (right)); \
    }

KERNEL Mask cells_compare(Operator op, const Cell *a, const Cell *b){COMPARE(op, a[i].number, b[i].number)}

KERNEL Mask cells_compare_with(Operator op, const Cell *a, double b){COMPARE(op, a[i].number, b)}

KERNEL Mask cells_same_bits(const Cell *a, Cell b)
{
    RETURN_MASK(a[i].bits == b.bits);
}

KERNEL Mask cells_calculate(Operator op, const Cell *restrict a, const Cell *restrict b, double zero,
                            Cell *restrict out)
{
    switch (op) {
    case OP_ADD:
        RETURN_MASK(fabs(out[i].number = a[i].number + b[i].number) < EXACT_LIMIT);
    case OP_SUBTRACT:
        RETURN_MASK(fabs(out[i].number = a[i].number - b[i].number) < EXACT_LIMIT);
    case OP_MULTIPLY:
        RETURN_MASK(fabs(out[i].number = a[i].number * b[i].number + zero) < EXACT_LIMIT);
    default:
        RETURN_MASK(fabs(out[i].number = a[i].number / b[i].number) < EXACT_LIMIT);
    }
}

KERNEL void cells_fill(Cell *out, Cell value)
{
    for (int i = 0; i < LANE_COUNT; i++)
        out[i].bits = value.bits;
}

static inline uint64_t choose(Mask lanes, int lane, uint64_t inside, uint64_t outside)
{
    uint64_t chosen = -(uint64_t)((lanes & bits[lane]) != 0);
    return (inside & chosen) | (outside & ~chosen);
}

KERNEL void cells_set(Cell *out, Mask lanes, Cell value)
{
    for (int i = 0; i < LANE_COUNT; i++)
        out[i].bits = choose(lanes, i, value.bits, out[i].bits);
}

KERNEL void cells_copy(Cell *restrict out, Mask lanes, const Cell *restrict from)
{
    for (int i = 0; i < LANE_COUNT; i++)
        out[i].bits = choose(lanes, i, from[i].bits, out[i].bits);
}

/* Maps doubles to integers of the same order, and back. A maximum of integers vectorises as it stands. */
static inline int64_t ordered(uint64_t number)
{
    return (int64_t)(number ^ (uint64_t)((int64_t)number >> 63) >> 1);
}

KERNEL double cells_maximum(const Cell *a, Mask lanes)
{
    int64_t best = INT64_MIN;
    for (int i = 0; i < LANE_COUNT; i++) {
        int64_t key = (int64_t)choose(lanes, i, (uint64_t)ordered(a[i].bits), (uint64_t)INT64_MIN);
        best = key > best ? key : best;
    }
    return (Cell){.bits = (uint64_t)ordered((uint64_t)best)}.number;
}

KERNEL Mask stamps_after(const uint32_t *stamps, uint32_t stamp)
{
    RETURN_MASK(stamps[i] > stamp);
}
