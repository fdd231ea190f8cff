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

#define WORDS_AT(array, i) (*(Words *)&(array)[i])
#define EACH(word) ((Words){0} + (word))
#define AMONG(lanes, i) ((Words)((EACH(lanes) & WORDS_AT(bits, i)) == WORDS_AT(bits, i)))
#define CHOOSE(chosen, inside, outside) (((inside) & (chosen)) | ((outside) & ~(chosen)))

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

KERNEL Extremes cells_extremes(const LaneCell *a, Mask lanes)
{
    /* Several, so that no comparison waits for the last. */
    double least[2 * WIDTH], greatest[2 * WIDTH];
    LaneCell chosen[LANE_COUNT];
    /* A word of all ones is a NaN. */
    for (int i = 0; i < LANE_COUNT; i += WIDTH)
        WORDS_AT(chosen, i) = WORDS_AT(a, i) | AMONG(~lanes, i);
    for (int j = 0; j < 2 * WIDTH; j++) {
        least[j] = INFINITY;
        greatest[j] = -INFINITY;
    }
    for (int i = 0; i < LANE_COUNT; i += 2 * WIDTH) {
#pragma GCC unroll 1
        for (int j = 0; j < 2 * WIDTH; j++) {
            least[j] = MIN(chosen[i + j].number, least[j]);
            greatest[j] = MAX(chosen[i + j].number, greatest[j]);
        }
    }
    Extremes extremes = {least[0], greatest[0]};
    for (int j = 1; j < 2 * WIDTH; j++)
        extremes = (Extremes){MIN(least[j], extremes.least), MAX(greatest[j], extremes.greatest)};
    return extremes;
}

KERNEL void cells_widen(LaneCell *restrict least, LaneCell *restrict greatest, const LaneCell *restrict a)
{
    for (int i = 0; i < LANE_COUNT; i++) {
        least[i].number = MIN(a[i].number, least[i].number);
        greatest[i].number = MAX(a[i].number, greatest[i].number);
    }
}

KERNEL Mask stamps_after(const uint32_t *stamps, uint32_t stamp)
{
    RETURN_MASK(stamps[i] > stamp);
}
