#include "classad/formats/previous-ad.h"

void echo_init(Echo *echo)
{
    *echo = (Echo){.text = g_string_new(NULL), .last_text = g_string_new(NULL)};
}

void echo_clear(Echo *echo)
{
    g_free(echo->entries);
    g_string_free(echo->text, TRUE);
    g_string_free(echo->last_text, TRUE);
}

void echo_grow(Echo *echo)
{
    echo->capacity = MAX(2 * echo->capacity, 256);
    echo->entries = g_renew(EchoEntry, echo->entries, echo->capacity);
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

const char *echo_pass(Echo *echo, const char *text, const char *end, size_t *line)
{
    if (echo->last_offset >= echo->last_text->len)
        return text;
    size_t most = MIN((size_t)(end - text), echo->last_text->len - echo->last_offset);
    size_t common = common_length(text, echo->last_text->str + echo->last_offset, most);
    size_t index = echo->noted, passed = 0, line_ends = 0;
    for (; index < echo->count && echo->entries[index].length <= common - passed; index++) {
        passed += echo->entries[index].length;
        line_ends += echo->entries[index].line_ends;
    }
    echo->noted = index;
    echo->last_offset += passed;
    *line += line_ends;
    return text + passed;
}

void echo_next_ad(Echo *echo, size_t count)
{
    GString *ended = echo->text;
    echo->text = g_string_truncate(echo->last_text, 0);
    echo->last_text = ended;
    echo->count = echo->noted == count && !echo->abandoned ? count : 0;
    echo->abandoned = false;
    echo->noted = echo->last_offset = 0;
}
