#include "tools/web/page.h"

#include "tools/output/terminal.h"

#include <event2/http.h>
#include <math.h>
#include <string.h>

enum {
    MOST_WARNINGS = 20
};

Page *page_new(const char *address, Reading *reading)
{
    size_t length = strcspn(address, "?");
    Page *page = g_new(Page, 1);
    *page = (Page){reading,
                   g_strndup(address, length),
                   STATUS_OK,
                   "",
                   g_string_new(NULL),
                   .texts = g_string_chunk_new(4096),
                   .headings = g_ptr_array_new()};
    if (evhttp_parse_query_str(address + length + (address[length] == '?'), &page->query) != 0)
        page->status = STATUS_BAD_REQUEST;
    return page;
}

void page_free(Page *page)
{
    g_free(page->path);
    g_string_free(page->html, true);
    evhttp_clear_headers(&page->query);
    g_string_chunk_free(page->texts);
    g_ptr_array_unref(page->headings);
    g_free(page);
}

const char *page_parameter(const Page *page, const char *key)
{
    return evhttp_find_header(&page->query, key);
}

/* What a terminal cannot show safely, such as marks that reorder text, misleads on a page too. */
void page_printf(Page *page, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *markup = g_markup_vprintf_escaped(format, arguments);
    va_end(arguments);
    terminal_append_lines(page->html, markup);
}

const char *page_text(Page *page, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return g_string_chunk_insert(page->texts, text);
}

const char *page_number(Page *page, double number)
{
    double size = fabs(number), shown = size < 10    ? number
                                        : size < 100 ? round(10 * number) / 10
                                                     : round(number);
    g_autoptr(GString) text = g_string_new(amount(shown).text);
    gssize sign = *text->str == '-';
    for (gssize at = sign + (gssize)strspn(text->str + sign, G_CSET_DIGITS) - 3; at > sign; at -= 3)
        g_string_insert_c(text, at, ',');
    return g_string_chunk_insert(page->texts, text->str);
}

const char *page_counted(Page *page, double count, const char *noun)
{
    return page_text(page, "%s %s%s", page_number(page, count), noun, count == 1 ? "" : "s");
}

static void append_parameter(GString *address, const char *key, const char *value)
{
    if (value == NULL)
        return;
    g_string_append_printf(address, "%c%s=", strchr(address->str, '?') != NULL ? '&' : '?', key);
    g_string_append_uri_escaped(address, value, "@", false);
}

/* A cookie would not do for the token: a browser sends it to every port of a host, where others may listen.
 */
const char *page_address(Page *page, const char *path, ...)
{
    g_autoptr(GString) address = g_string_new(".");
    g_string_append(address, path);
    va_list arguments;
    va_start(arguments, path);
    for (const char *key; (key = va_arg(arguments, const char *)) != NULL;)
        append_parameter(address, key, va_arg(arguments, const char *));
    va_end(arguments);
    append_parameter(address, "token", page_parameter(page, "token"));
    return g_string_chunk_insert(page->texts, address->str);
}

void page_link(Page *page, const char *kind, const char *name)
{
    page_printf(page, "<a href='%s'>%s</a>", page_address(page, "/why", kind, name, NULL), name);
}

void page_begin_form(Page *page, const char *path, const char *class)
{
    page_printf(page, "<form action='.%s' class='%s'>", path, class);
    const char *token = page_parameter(page, "token");
    if (token != NULL)
        page_printf(page, "<input type='hidden' name='token' value='%s'>", token);
}

void page_heading(Page *page, const char *kind, const char *title)
{
    page->title = kind != NULL ? page_text(page, "%s %s", kind, title) : page_text(page, "%s", title);
    if (kind != NULL)
        page_printf(page, "<h1><small>%s</small> %s</h1>\n", kind, title);
    else
        page_printf(page, "<h1>%s</h1>\n", title);
}

void page_fail(Page *page, HttpStatus status, const char *title, const char *message)
{
    page->status = status;
    g_string_truncate(page->html, 0);
    page_heading(page, NULL, title);
    page_printf(page, "<p class='verdict failed'>%c%s%s</p>\n", g_ascii_toupper(*message), message + 1,
                strchr(".?", message[strlen(message) - 1]) != NULL ? "" : ".");
}

void page_figure(Page *page, const char *name, const char *figure, const char *detail)
{
    page_printf(page, "<div><dt>%s</dt><dd><b>%s</b> %s</dd></div>\n", name, figure, detail);
}

void page_warnings(Page *page, const char *subject, const GPtrArray *warnings)
{
    if (warnings->len == 0)
        return;
    page_printf(page, "<div class='warnings'><b>%s %s</b><ul>\n", counted(warnings->len, "warning").text,
                subject);
    for (guint i = 0; i < MIN(warnings->len, MOST_WARNINGS); i++)
        page_printf(page, "<li>%.500s</li>\n", (const char *)warnings->pdata[i]);
    page_printf(page, "</ul></div>\n");
}

void page_empty(Page *page, const char *message)
{
    page_printf(page, "<p class='empty'>%s</p>\n", message);
}

void page_begin_table(Page *page, const char *class, ...)
{
    page_printf(page, "<div class='scroll'><table class='%s'><thead><tr>", class);
    va_list arguments;
    va_start(arguments, class);
    g_ptr_array_set_size(page->headings, 0);
    for (const char *heading; (heading = va_arg(arguments, const char *)) != NULL;) {
        const char *text = heading + (*heading == '#');
        page_printf(page, text > heading ? "<th class='n'>%s</th>" : "<th>%s</th>", text);
        g_ptr_array_add(page->headings, (void *)text);
    }
    va_end(arguments);
    page_printf(page, "</tr></thead><tbody>\n");
}

void page_number_cells(Page *page, size_t first, const double *numbers, size_t count)
{
    for (size_t i = 0; i < count; i++)
        page_printf(page, "<td class='n' data-label='%s'>%s</td>",
                    (const char *)page->headings->pdata[first + i], page_number(page, numbers[i]));
}

void page_end_table(Page *page)
{
    page_printf(page, "</tbody></table></div>\n");
}

void page_tab(Page *page, const char *label, const char *address, bool is_current)
{
    page_printf(page, is_current ? "<a href='%s' aria-current='page'>%s</a>" : "<a href='%s'>%s</a>", address,
                label);
}

void page_bar(Page *page, const char *class, double from, double to)
{
    from = fmax(from, 0);
    to = fmin(to, 1);
    if (to > from)
        g_string_append_printf(page->html, "<rect class='%s' x='%.1f%%' width='%.1f%%' height='100%%'/>",
                               class, 100 * from, fmax(0.1, 100 * (to - from)));
}
