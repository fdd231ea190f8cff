/* Steps over text that all the formats share. */
#include "classad/formats/dialect.h"

#include <string.h>

#define BYTE_ORDER_MARK "\xEF\xBB\xBF"

size_t count_line_ends(const char *text, const char *end)
{
    size_t count = 0;
    for (; (text = memchr(text, '\n', end - text)) != NULL; text++)
        count++;
    return count;
}

void scan_move(Scan *scan, const char *to)
{
    scan->line += count_line_ends(scan->cursor, to);
    scan->cursor = to;
}

ScanStep scan_fail(Scan *scan, const char *at, const char *cause)
{
    scan_move(scan, at);
    g_set_error(&scan->error, CLASSAD_ERROR, CLASSAD_ERROR_SYNTAX, "syntax error: %s", cause);
    return STEP_FAILED;
}

ScanStep scan_unclosed_ad(Scan *scan, const char *closer)
{
    if (!scan->ended)
        return STEP_NEEDS_TEXT;
    const char *last = scan->end;
    while (last > scan->cursor && g_ascii_isspace(last[-1]))
        last--;
    if (last > scan->cursor && ad_cache_add_piece(scan, last) == STEP_FAILED)
        return STEP_FAILED;
    g_autofree char *cause = g_strdup_printf("the text ends within an ad, expected '%s'", closer);
    return scan_fail(scan, last, cause);
}

const char *skip_space(const char *text, const char *end)
{
    while (text < end && g_ascii_isspace(*text))
        text++;
    return text;
}

bool starts_with(const char *text, const char *end, const char *start)
{
    size_t length = strlen(start);
    return (size_t)(end - text) >= length && memcmp(text, start, length) == 0;
}

bool starts_remark(const char *text, const char *end)
{
    /* To pass over condor_q's complaint would be to take a schedd's jobs for none. */
    return starts_with(text, end, "#") || starts_with(text, end, "***") ||
           (starts_with(text, end, "--") && !starts_with(text, end, "-- Failed to fetch"));
}

bool scan_filler(Scan *scan, ScanStep *step)
{
    /* What condor_q -global prints in place of ads. */
    static const char no_jobs[] = "All queues are empty";
    const char *text = scan->cursor, *end = scan->end, *after = skip_space(text, end);
    *step = STEP_NEEDS_TEXT;
    if (after == text) {
        /* Enough to tell any of the words that may stand between ads. */
        size_t known = MIN((size_t)(end - text), sizeof no_jobs);
        if (known < sizeof no_jobs && memchr(text, '\n', known) == NULL)
            return true;
        if (starts_with(text, end, BYTE_ORDER_MARK))
            after = text + strlen(BYTE_ORDER_MARK);
        else if (!starts_remark(text, end) && !starts_with(text, end, no_jobs))
            return false;
        else if ((after = memchr(text, '\n', end - text)) == NULL)
            return true;
    }
    scan_move(scan, after);
    *step = STEP_ON;
    return true;
}

const char *skip_comment(const char *text, const char *end)
{
    if (end - text < 2 || text[0] != '/' || (text[1] != '/' && text[1] != '*'))
        return text;
    const char *closer = text[1] == '/' ? "\n" : "*/";
    const char *found = memmem(text + 2, end - text - 2, closer, strlen(closer));
    return found != NULL ? found + strlen(closer) : NULL;
}

const char *skip_blank(const char *text, const char *end)
{
    for (;;) {
        text = skip_space(text, end);
        const char *after = skip_comment(text, end);
        if (after == NULL || after == text)
            return text;
        text = after;
    }
}
