#include "tools/output/phrases.h"

#include "classad/quantity.h"
#include "tools/output/output.h"

#include <inttypes.h>
#include <math.h>

Phrase phrase_printf(const char *format, ...)
{
    Phrase words;
    va_list arguments;
    va_start(arguments, format);
    g_vsnprintf(words.text, sizeof words.text, format, arguments);
    va_end(arguments);
    return words;
}

Phrase amount(double number)
{
    bool tiny = fabs(number) > TOLERANCE && fabs(number) < 0.01;
    return tiny ? phrase_printf("%.2g", number) : phrase_printf("%.15g", round(number * 100) / 100 + 0.0);
}

Phrase counted(uint64_t count, const char *noun)
{
    return phrase_printf("%" PRIu64 " %s%s", count, noun, count == 1 ? "" : "s");
}

/* printf() would be most of the time that it takes to list a large queue. */
static void append_integer(GString *out, int64_t number)
{
    char digits[24];
    char *end = digits + sizeof digits, *start = end;
    uint64_t rest = number < 0 ? -(uint64_t)number : (uint64_t)number;
    do
        *--start = (char)('0' + rest % 10);
    while ((rest /= 10) != 0);
    if (number < 0)
        *--start = '-';
    g_string_append_len(out, start, end - start);
}

void job_id_append(GString *out, const Job *job)
{
    append_integer(out, job->cluster);
    g_string_append_c(out, '.');
    append_integer(out, job->proc);
}

Phrase job_name(const Job *job)
{
    return phrase_printf("%" PRId64 ".%" PRId64, job->cluster, job->proc);
}

Phrase job_ad_name(Evaluator *evaluator, const Ad *job)
{
    return job_name(&(Job){.cluster = ad_integer(evaluator, job, NAME("ClusterId"), 0),
                           .proc = ad_integer(evaluator, job, NAME("ProcId"), 0)});
}

G_GNUC_PRINTF(2, 0) static void print_paragraph(Style style, const char *format, va_list arguments)
{
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    g_autoptr(Table) table = table_new(&(TableColumn){NULL, ALIGN_PROSE}, 1);
    table_add(table, text);
    table_style(table, style);
    table_print(table);
}

void print_prose(Style style, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    print_paragraph(style, format, arguments);
    va_end(arguments);
}

void print_heading(const char *format, ...)
{
    output_text("\n");
    va_list arguments;
    va_start(arguments, format);
    print_paragraph(STYLE_PLAIN, format, arguments);
    va_end(arguments);
}

void print_rest(size_t count, size_t shown, const char *noun)
{
    if (count > shown)
        print_prose(STYLE_DIM, "(and %zu more %s%s)", count - shown, noun, count - shown == 1 ? "" : "s");
}

void obstacle_print_figures(Json *json, const Obstacle *obstacle)
{
    if (obstacle->subject != NULL)
        json_string(json, "subject", obstacle->subject);
    if (obstacle->needed > 0) {
        json_real(json, "used", obstacle->used);
        json_real(json, "limit", obstacle->limit);
        json_real(json, "needed", obstacle->needed);
    }
}
