#include "tools/web/report-markup.h"

#include "tools/source/job-selection.h"

#include <string.h>

static const char *const style_classes[] = {
    [STYLE_PLAIN] = "",    [STYLE_BOLD] = "strong",     [STYLE_DIM] = "note",
    [STYLE_GOOD] = "good", [STYLE_WARNING] = "warning", [STYLE_BAD] = "bad"};

/* A bare "12.5" is a job only where one is expected. */
static const char *kind_of(const Page *page, const char *word, bool may_be_job)
{
    Pool *pool = page->reading->inquiry->negotiation->pool;
    const char *after_schedd = strchr(word, '#');
    JobId id;
    if (may_be_job && job_id_parse(after_schedd != NULL ? after_schedd + 1 : word, &id) && id.proc >= 0)
        return "job";
    if (strchr(word, '@') == NULL)
        return NULL;
    return pool_find_submitter(pool, word) != NULL ? "user"
           : pool_find_slot(pool, word) != NULL    ? "machine"
                                                   : NULL;
}

static void append_linked(Page *page, const char *text, bool starts_with_job)
{
    bool may_be_job = starts_with_job;
    while (*text != '\0') {
        size_t length = strcspn(text, " "), core = length;
        while (core > 0 && strchr(".,:;", text[core - 1]) != NULL)
            core--;
        g_autofree char *word = g_strndup(text, core);
        const char *kind = kind_of(page, word, may_be_job);
        if (kind != NULL && g_strcmp0(page_parameter(page, kind), word) != 0)
            page_link(page, kind, word);
        else
            page_printf(page, "%s", word);
        length += strspn(text + length, " ");
        g_string_append_len(page->html, text + core, (gssize)(length - core));
        text += length;
        may_be_job = g_ascii_strcasecmp(word, "job") == 0 || g_str_equal(word, "being");
    }
}

void report_markup_append(Page *page, const char *text)
{
    append_linked(page, text, false);
}

static void append_paragraph(Page *page, const ShownCell *cell)
{
    if (*cell->text == '\0')
        return;
    page_printf(page, "<p class='%s'>",
                cell->style == STYLE_BOLD           ? "verdict"
                : g_str_has_suffix(cell->text, ":") ? "lead"
                                                    : style_classes[cell->style]);
    report_markup_append(page, cell->text);
    page_printf(page, "</p>\n");
}

static void append_row(Page *page, const ShownTable *table, size_t row)
{
    bool is_heading = row == 0 && table->has_headings;
    page_printf(page, "<tr>");
    for (size_t column = 0; column < table->columns; column++) {
        const ShownCell *cell = &table->cells[row * table->columns + column];
        const char *heading = table->has_headings ? table->cells[column].text : "";
        const char *shape = cell->alignment == ALIGN_RIGHT   ? "n"
                            : cell->alignment == ALIGN_PROSE ? "prose"
                                                             : "";
        if (is_heading) {
            page_printf(page, "<th class='%s'>%s</th>", shape, cell->text);
            continue;
        }
        page_printf(page, "<td data-label='%s' class='%s %s%s'>",
                    cell->alignment == ALIGN_PROSE ? "" : heading, shape, style_classes[cell->style],
                    g_str_equal(heading, "Clause") && cell->style == STYLE_PLAIN ? " code" : "");
        append_linked(page, cell->text, g_str_equal(heading, "First"));
        page_printf(page, "</td>");
    }
    page_printf(page, "</tr>\n");
}

static void append_table(const ShownTable *table, void *data)
{
    Page *page = data;
    if (table->columns == 1 && table->rows == 1 && !table->has_headings) {
        append_paragraph(page, table->cells);
        return;
    }
    page_printf(page, "<div class='scroll'><table class='report'>\n");
    for (size_t row = 0; row < table->rows; row++)
        append_row(page, table, row);
    page_printf(page, "</table></div>\n");
}

void report_markup_divert(Page *page)
{
    tables_divert(append_table, page);
}
