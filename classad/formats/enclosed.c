/* Finds where attributes end in the bracketed form and in JSON, which differ only in their punctuation. */
#include "classad/formats/dialect.h"

#include <string.h>

ScanStep enclosed_between_ads(Scan *scan)
{
    const Punctuation *punctuation = scan->punctuation;
    ScanStep step;
    if (scan_filler(scan, &step))
        return step;
    const char *after = skip_comment(scan->cursor, scan->end);
    if (after == NULL)
        return scan->ended ? scan_fail(scan, scan->cursor, "the comment is not closed") : STEP_NEEDS_TEXT;
    if (after > scan->cursor) {
        scan_move(scan, after);
        return STEP_ON;
    }
    char byte = *scan->cursor;
    if (byte != punctuation->open_ad && byte != punctuation->open_list && byte != punctuation->close_list &&
        byte != ',') {
        g_autofree char *cause = g_strdup_printf("expected '%c' to begin an ad", punctuation->open_ad);
        return scan_fail(scan, scan->cursor, cause);
    }
    scan->open_lists += (byte == punctuation->open_list) - (byte == punctuation->close_list);
    scan->cursor++;
    return byte == punctuation->open_ad ? STEP_AD_BEGINS : STEP_ON;
}

/* The quote that closes the one at `text`, or NULL. */
static const char *closing_quote(const char *text, const char *end)
{
    for (const char *quote = text; (quote = memchr(quote + 1, *text, end - quote - 1)) != NULL;) {
        const char *escapes = quote;
        while (escapes[-1] == '\\')
            escapes--;
        if ((quote - escapes) % 2 == 0)
            return quote;
    }
    return NULL;
}

/* The first separator or closing bracket that is not within an expression's own; NULL if the text ends. */
static const char *attribute_end(const char *text, const char *end, const Punctuation *punctuation)
{
    static const bool matters[256] = {
        ['"'] = true, ['\''] = true, ['/'] = true, ['('] = true, ['['] = true, ['{'] = true,
        [')'] = true, [']'] = true,  ['}'] = true, [';'] = true, [','] = true};
    size_t depth = 0;
    for (; text < end; text++) {
        if (!matters[(unsigned char)*text])
            continue;
        if (depth == 0 && (*text == punctuation->separator || *text == punctuation->close_ad))
            return text;
        if (*text == '"' || *text == '\'') {
            if ((text = closing_quote(text, end)) == NULL)
                return NULL;
        } else if (*text == '/') {
            const char *after = skip_comment(text, end);
            if (after == NULL)
                return NULL;
            text = MAX(text, after - 1);
        } else if (*text == '(' || *text == '[' || *text == '{') {
            depth++;
        } else if (*text != ';' && *text != ',' && depth > 0) {
            depth--;
        }
    }
    return NULL;
}

ScanStep enclosed_within_ad(Scan *scan)
{
    const Punctuation *punctuation = scan->punctuation;
    const char *end = attribute_end(scan->cursor, scan->end, punctuation);
    if (end == NULL)
        return scan_unclosed_ad(scan, (char[]){punctuation->close_ad, '\0'});
    bool last = *end == punctuation->close_ad;
    if (skip_blank(scan->cursor, end) == end)
        scan_move(scan, end);
    else if (ad_cache_add_piece(scan, end + !last) == STEP_FAILED)
        return STEP_FAILED;
    scan->cursor = end + 1;
    return last ? STEP_AD_ENDS : STEP_ON;
}
