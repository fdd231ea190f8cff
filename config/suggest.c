#include "config/suggest.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum {
    LONGEST_NAME = 128,
    MOST_EDITS = 4,
    SHORTEST_PREFIX = 3,
};

static bool same(char a, char b)
{
    return g_ascii_tolower(a) == g_ascii_tolower(b);
}

/* Insertions, deletions, replacements and swaps of neighbours, whatever the letter case. */
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
    size_t rows[3][LONGEST_NAME + 1];
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i - 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            row[j] = MIN(above[j], row[j - 1]) + 1;
            row[j] = MIN(row[j], above[j - 1] + !same(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same(a[i - 1], b[j - 2]) && same(a[i - 2], b[j - 1]))
                row[j] = MIN(row[j], rows[(i - 2) % 3][j - 2] + 1);
        }
    }
    return rows[a_length % 3][b_length];
}

void suggestion_offer(Suggestion *suggestion, const char *name)
{
    size_t typed_length = strlen(suggestion->typed);
    size_t length = strlen(name);
    if (typed_length > LONGEST_NAME || length > LONGEST_NAME)
        return;
    if (typed_length > length + MOST_EDITS)
        return;
    size_t distance = edit_distance(suggestion->typed, typed_length, name, length);
    bool is_close = distance <= MIN((typed_length + 1) / 3, MOST_EDITS);
    bool is_prefix =
        typed_length >= SHORTEST_PREFIX && g_ascii_strncasecmp(suggestion->typed, name, typed_length) == 0;
    if ((is_close || is_prefix) && (suggestion->nearest == NULL || distance < suggestion->distance)) {
        suggestion->nearest = name;
        suggestion->distance = distance;
    }
}

char *suggestion_hint(const Suggestion *suggestion)
{
    return suggestion->nearest ? g_strdup_printf("; did you mean %s?", suggestion->nearest) : g_strdup("");
}
