#include "negotiator/match/index/kernels.h"

#include <math.h>

/* The choice is made while the program is being linked, which is too early for ThreadSanitizer. */
#if defined(__x86_64__) && !defined(__clang__) && !defined(__SANITIZE_THREAD__)
#define KERNEL __attribute__((target_clones("avx2", "default"), optimize("O3")))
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

KERNEL Mask cells_compare(Operator op, const LaneCell *a,
                          const LaneCell *b){COMPARE(op, a[i].number, b[i].number)}

KERNEL Mask cells_compare_with(Operator op, const LaneCell *a, double b){COMPARE(op, a[i].number, b)}

KERNEL Mask cells_same_bits(const LaneCell *a, LaneCell b)
{
    RETURN_MASK(a[i].bits == b.bits);
}

KERNEL Mask cells_calculate(Operator op, const LaneCell *restrict a, const LaneCell *restrict b, double zero,
                            LaneCell *restrict out)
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

KERNEL void cells_fill(LaneCell *out, LaneCell value)
{
    for (int i = 0; i < LANE_COUNT; i++)
        out[i].bits = value.bits;
}

/* Compilers vectorise the loops above reliably, but not those that choose by a mask. */
enum {
    WIDTH = 4
};
typedef uint64_t Words
    __attribute__((vector_size(WIDTH * sizeof(LaneCell)), aligned(sizeof(LaneCell)), may_alias));
typedef double Numbers __attribute__((vector_size(WIDTH * sizeof(LaneCell))));

#define WORDS_AT(array, i) (*(Words *)&(array)[i])
#define EACH(word) ((Words){0} + (word))
#define AMONG(lanes, i) ((Words)((EACH(lanes) & WORDS_AT(bits, i)) == WORDS_AT(bits, i)))
#define CHOOSE(chosen, inside, outside) (((inside) & (chosen)) | ((outside) & ~(chosen)))
#define GREATER(a, b) CHOOSE((Words)((Numbers)(a) > (Numbers)(b)), a, b)

KERNEL void cells_set(LaneCell *out, Mask lanes, LaneCell value)
{
    for (int i = 0; i < LANE_COUNT; i += WIDTH)
        WORDS_AT(out, i) = CHOOSE(AMONG(lanes, i), EACH(value.bits), WORDS_AT(out, i));
}

KERNEL void cells_set_truth(LaneCell *out, Mask lanes, Mask truth)
{
    const uint64_t one = (LaneCell){.number = 1}.bits;
    for (int i = 0; i < LANE_COUNT; i += WIDTH)
        WORDS_AT(out, i) = CHOOSE(AMONG(lanes, i), AMONG(truth, i) & EACH(one), WORDS_AT(out, i));
}

KERNEL void cells_copy(LaneCell *out, Mask lanes, const LaneCell *from)
{
    for (int i = 0; i < LANE_COUNT; i += WIDTH)
        WORDS_AT(out, i) = CHOOSE(AMONG(lanes, i), WORDS_AT(from, i), WORDS_AT(out, i));
}

/* Of the numbers times a sign, which is 1 or -1. */
KERNEL static double signed_maximum(const LaneCell *a, Mask lanes, double sign)
{
    const Words lowest = EACH((LaneCell){.number = -INFINITY}.bits);
    /* Several, so that no comparison waits for the last. */
    Words best[WIDTH] = {lowest, lowest, lowest, lowest};
    for (int i = 0; i < LANE_COUNT; i += WIDTH) {
        Words next = CHOOSE(AMONG(lanes, i), (Words)((Numbers)WORDS_AT(a, i) * sign), lowest);
        best[i / WIDTH % WIDTH] = GREATER(next, best[i / WIDTH % WIDTH]);
    }
    best[0] = GREATER(best[0], best[1]);
    best[2] = GREATER(best[2], best[3]);
    Numbers last = (Numbers)GREATER(best[0], best[2]);
    return MAX(MAX(last[0], last[1]), MAX(last[2], last[3]));
}

double cells_maximum(const LaneCell *a, Mask lanes)
{
    return signed_maximum(a, lanes, 1);
}

double cells_minimum(const LaneCell *a, Mask lanes)
{
    return -signed_maximum(a, lanes, -1);
}

KERNEL void cells_widen(LaneCell *least, LaneCell *greatest, const LaneCell *a)
{
    for (int i = 0; i < LANE_COUNT; i += WIDTH) {
        Words next = WORDS_AT(a, i), low = WORDS_AT(least, i);
        WORDS_AT(greatest, i) = GREATER(next, WORDS_AT(greatest, i));
        WORDS_AT(least, i) = CHOOSE((Words)((Numbers)next < (Numbers)low), next, low);
    }
}

KERNEL Mask stamps_after(const uint32_t *stamps, uint32_t stamp)
{
    RETURN_MASK(stamps[i] > stamp);
}
