#include "classad/formats/previous-ad.h"

void previous_ad_init(PreviousAd *previous)
{
    *previous = (PreviousAd){.text = g_string_new(NULL), .last_text = g_string_new(NULL)};
}

void previous_ad_clear(PreviousAd *previous)
{
    g_free(previous->entries);
    g_string_free(previous->text, TRUE);
    g_string_free(previous->last_text, TRUE);
}

void previous_ad_grow(PreviousAd *previous)
{
    previous->capacity = MAX(2 * previous->capacity, 256);
    previous->entries = g_renew(NotedPiece, previous->entries, previous->capacity);
}

/* May fall short by less than two blocks at the very end. */
static size_t common_length(const char *a, const char *b, size_t most)
{
    size_t length = 0;
    for (; length + 2 * sizeof(Block) <= most; length += 2 * sizeof(Block)) {
        const Block *x = (const Block *)(a + length), *y = (const Block *)(b + length);
        Block low = x[0] ^ y[0], high = x[1] ^ y[1], either = low | high;
        if ((either[0] | either[1]) == 0)
            continue;
        bool in_low = (low[0] | low[1]) != 0;
        uint64_t first = in_low ? low[0] : high[0], second = in_low ? low[1] : high[1];
        size_t words = (in_low ? 0 : 2) + (first == 0);
        return length + words * sizeof first +
               __builtin_ctzll(GUINT64_FROM_LE(first != 0 ? first : second)) / 8;
    }
    return length;
}

const char *previous_ad_pass(PreviousAd *previous, const char *text, const char *end, size_t *line)
{
    if (previous->last_offset >= previous->last_text->len)
        return text;
    size_t most = MIN((size_t)(end - text), previous->last_text->len - previous->last_offset);
    size_t common = common_length(text, previous->last_text->str + previous->last_offset, most);
    size_t index = previous->noted, passed = 0, line_ends = 0;
    for (; index < previous->count && previous->entries[index].length <= common - passed; index++) {
        passed += previous->entries[index].length;
        line_ends += previous->entries[index].line_ends;
    }
    previous->noted = index;
    previous->last_offset += passed;
    *line += line_ends;
    return text + passed;
}

void previous_ad_advance(PreviousAd *previous, size_t count)
{
    GString *ended = previous->text;
    previous->text = g_string_truncate(previous->last_text, 0);
    previous->last_text = ended;
    previous->count = previous->noted == count && !previous->abandoned ? count : 0;
    previous->abandoned = false;
    previous->noted = previous->last_offset = 0;
}
