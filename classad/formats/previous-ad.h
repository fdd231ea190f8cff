/* The text of the last ad, piece by piece, so that what the next ad repeats in the same places is passed
 * at the speed of comparing memory. The jobs of a cluster differ in few attributes: without this, large
 * files of jobs take about a fifth longer to load. */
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
} NotedPiece;

typedef struct {
    NotedPiece *entries; /* this ad's up to `noted`, and the last ad's from there up to `count` */
    size_t noted, count, capacity;
    GString *text, *last_text;
    size_t last_offset; /* of the entry at `noted` */
    bool abandoned;     /* a piece of this ad was not noted */
} PreviousAd;

void previous_ad_init(PreviousAd *previous);
void previous_ad_clear(PreviousAd *previous);
void previous_ad_grow(PreviousAd *previous);

/* Notes this ad's next piece. The caller appends its text. */
static inline void previous_ad_note(PreviousAd *previous, NotedPiece entry)
{
    if (previous->noted < previous->count)
        previous->last_offset += previous->entries[previous->noted].length;
    else if (previous->noted == previous->capacity)
        previous_ad_grow(previous);
    previous->entries[previous->noted++] = entry;
}

/* Notes the pieces at the start of the text that are as in the last ad, and gives their end. */
const char *previous_ad_pass(PreviousAd *previous, const char *text, const char *end, size_t *line);

/* Starts another ad. The one that ends is forgotten unless it has a piece for each of its `count` attributes.
 */
void previous_ad_advance(PreviousAd *previous, size_t count);
