/* What a text must contain for a pattern of regexp() to match it, so that the texts can be looked up. */
#pragma once

#include <glib.h>
#include <stdbool.h>

enum {
    SHORTEST_PIECE = 3,
    LONGEST_PIECE = 5,
};

/* A few characters that follow each other in a text. */
typedef struct {
    char text[LONGEST_PIECE + 1];
} Piece;

/* How many texts contain the piece. */
typedef size_t (*PieceCountFunc)(const Piece *piece, void *data);

/* Fills an empty array with pieces, as rare as can be found, of which every text that matches contains one,
 * letter case aside. The pattern is well formed, and is used without the option x.
 *
 * False if there are no such pieces, if the pattern has more than the common syntax, or if it might pass the
 * evaluator's limit on work for some text of up to `longest` bytes. */
bool pattern_pieces(const char *pattern, size_t longest, PieceCountFunc count, void *data, GArray *pieces);
