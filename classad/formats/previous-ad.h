/* The text of the last ad, piece by piece, so that what the next ad repeats in the same places is passed at
 * the speed of comparing memory. */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* Sixteen bytes at any address. */
typedef uint64_t Block __attribute__((vector_size(16), aligned(1), may_alias));

typedef struct Piece Piece;

typedef struct {
    Piece *piece;
    uint32_t length; /* UINT32_MAX if the text does not mark its own end */
    uint32_t line_ends;
} EchoEntry;

typedef struct {
    EchoEntry *entries; /* this ad's up to `noted`, and the last ad's from there up to `count` */
    size_t noted, count, capacity;
    GString *text, *last_text;
    size_t last_offset; /* of the entry at `noted` */
    bool abandoned;     /* a piece of this ad was not noted */
} Echo;

void echo_init(Echo *echo);
void echo_clear(Echo *echo);
void echo_grow(Echo *echo);

/* Notes this ad's next piece. The caller appends its text. */
static inline void echo_note(Echo *echo, EchoEntry entry)
{
    if (echo->noted < echo->count)
        echo->last_offset += echo->entries[echo->noted].length;
    else if (echo->noted == echo->capacity)
        echo_grow(echo);
    echo->entries[echo->noted++] = entry;
}

/* Notes the pieces at the start of the text that are as in the last ad, and gives their end. */
const char *echo_pass(Echo *echo, const char *text, const char *end, size_t *line);

/* Starts another ad. The one that ends is forgotten unless it has a piece for each of its `count` attributes.
 */
void echo_next_ad(Echo *echo, size_t count);
