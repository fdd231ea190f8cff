#include "config/suggest.h"

#include <glib.h>
#include <stdbool.h>
#include <string.h>

enum {
    LONGEST_NAME = 128,
    MOST_EDITS = 4,
    SHORTEST_PREFIX = 3,
};

/* Insertions, deletions, replacements and swaps of neighbours, whatever the letter case. */
static size_t edit_distance(const char *typed, const char *name)
{
    size_t rows[3][LONGEST_NAME + 1];
    g_autofree char *a = g_ascii_strdown(typed, -1), *b = g_ascii_strdown(name, -1);
    size_t a_length = strlen(a), b_length = strlen(b);
    for (size_t j = 0; j <= b_length; j++)
        rows[0][j] = j;
    for (size_t i = 1; i <= a_length; i++) {
        size_t *row = rows[i % 3];
        const size_t *above = rows[(i - 1) % 3];
        row[0] = i;
        for (size_t j = 1; j <= b_length; j++) {
            row[j] = MIN(above[j], row[j - 1]) + 1;
            row[j] = MIN(row[j], above[j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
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
    size_t most_edits = MIN((typed_length + 1) / 3, MOST_EDITS);
    bool is_prefix =
        typed_length >= SHORTEST_PREFIX && g_ascii_strncasecmp(suggestion->typed, name, typed_length) == 0;
    /* An edit changes the length by one at most. */
    if (!is_prefix && MAX(typed_length, length) - MIN(typed_length, length) > most_edits)
        return;
    size_t distance = edit_distance(suggestion->typed, name);
    bool is_close = distance <= most_edits;
    if ((is_close || is_prefix) && (suggestion->nearest == NULL || distance < suggestion->distance)) {
        suggestion->nearest = name;
        suggestion->distance = distance;
    }
}

char *suggestion_hint(const Suggestion *suggestion)
{
    return suggestion->nearest ? g_strdup_printf("; did you mean %s?", suggestion->nearest) : g_strdup("");
}
