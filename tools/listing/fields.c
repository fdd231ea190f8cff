#include "tools/listing/fields.h"

#include "tools/output/output.h"

#include <string.h>
#include <unistd.h>

enum {
    DRAIN_BYTES = 64 << 10,
    MOST_WIDTH_DIGITS = 4,
};

typedef struct {
    char *heading;
    char *before, *after;
    char conversion; /* as in printf; v is a value with strings bare, V with them quoted, r unevaluated */
    char *format;    /* for printf, or NULL for none */
} PrintedField;

struct Fields {
    GArray *fields;
    GPtrArray *expressions; /* one for each field */
    const char *before_ad, *after_ad;
    bool headings;
};

void listing_drain(GString *buffer, bool last)
{
    if (buffer->len < DRAIN_BYTES && !last)
        return;
    if (!isatty(STDOUT_FILENO)) {
        output_drain(buffer);
        return;
    }
    output_safe_printf("%s", buffer->str);
    g_string_truncate(buffer, 0);
}

const Expr *option_expression(const char *option, const char *source, GError **error)
{
    size_t offset = 0;
    g_autoptr(GError) fault = NULL;
    const Expr *expr = expr_parse(source, strlen(source), SYNTAX_OLD, &offset, &fault);
    if (expr == NULL)
        usage_error(error, "%s '%s': column %zu: %s", option, source, offset + 1, fault->message);
    return expr;
}

static void field_clear(gpointer data)
{
    PrintedField *field = data;
    g_free(field->heading);
    g_free(field->before);
    g_free(field->after);
    g_free(field->format);
}

static Fields *fields_new(void)
{
    Fields fields = {g_array_new(FALSE, TRUE, sizeof(PrintedField)),
                     g_ptr_array_new_with_free_func((GDestroyNotify)expr_unref), "", "", false};
    g_array_set_clear_func(fields.fields, field_clear);
    return g_memdup2(&fields, sizeof fields);
}

void fields_free(Fields *fields)
{
    if (fields == NULL)
        return;
    g_array_unref(fields->fields);
    g_ptr_array_unref(fields->expressions);
    g_free(fields);
}

const GPtrArray *fields_expressions(const Fields *fields)
{
    return fields->expressions;
}

static PrintedField *add_field(Fields *fields, const char *option, const char *source, GError **error)
{
    const Expr *expr = option_expression(option, source, error);
    if (expr == NULL)
        return NULL;
    g_ptr_array_add(fields->expressions, (gpointer)expr);
    g_array_set_size(fields->fields, fields->expressions->len);
    return &g_array_index(fields->fields, PrintedField, fields->fields->len - 1);
}

static bool add_automatic(Fields *fields, const char *heading, const char *source, char conversion,
                          const char *flags, GError **error)
{
    PrintedField *field = add_field(fields, "-af", source, error);
    if (field == NULL)
        return false;
    const char *ending = strchr(flags, 'n') ? "\n" : strchr(flags, ',') ? "," : "";
    const char *indent = strchr(flags, 't') ? "\t" : strchr(flags, 'g') ? "" : " ";
    bool first = fields->fields->len == 1, labelled = strchr(flags, 'l') != NULL && !fields->headings;
    field->heading = g_strdup(heading);
    field->before = g_strconcat(first ? "" : ending, first ? "" : indent, labelled ? heading : "",
                                labelled ? " = " : "", NULL);
    field->after = g_strdup("");
    field->conversion = conversion;
    return true;
}

Fields *fields_for_autoformat(char **sources, const char *flags, GError **error)
{
    flags = flags != NULL ? flags : "";
    if (flags[strspn(flags, "jlhVr,tng")] != '\0') {
        usage_error(error, "-af:%s: the letters may be j, l, h, V, r, t, n, g and a comma", flags);
        return NULL;
    }
    g_autoptr(Fields) fields = fields_new();
    fields->before_ad = strchr(flags, 'g') ? "\n" : "";
    fields->after_ad = "\n";
    fields->headings = strchr(flags, 'h') != NULL;
    if (strchr(flags, 'j'))
        add_automatic(fields, "ID", "strcat(ClusterId, \".\", ProcId)", 'v', flags, NULL);
    const char *conversion = strchr(flags, 'r') ? "r" : strchr(flags, 'V') ? "V" : "v";
    for (char **source = sources; *source != NULL; source++)
        if (!add_automatic(fields, *source, *source, *conversion, flags, error))
            return NULL;
    return g_steal_pointer(&fields);
}

/* Copies text up to its first conversion, and gives where that starts. */
static const char *read_plain_text(const char *format, char **text)
{
    GString *plain = g_string_new(NULL);
    for (; *format != '\0' && (format[0] != '%' || format[1] == '%'); format += 1 + (*format == '%'))
        g_string_append_c(plain, *format);
    *text = g_string_free(plain, FALSE);
    return format;
}

static const char *skip_width(const char *text)
{
    return text + MIN(strspn(text, G_CSET_DIGITS), MOST_WIDTH_DIGITS);
}

/* The format that reaches printf is built here, from checked parts, for the one type that it will get. */
static bool read_format(PrintedField *field, const char *typed)
{
    g_autofree char *format = g_strcompress(typed);
    const char *start = read_plain_text(format, &field->before), *rest = start;
    if (*start != '\0') {
        const char *end = skip_width(start + 1 + strspn(start + 1, "-+ #0"));
        end = *end == '.' ? skip_width(end + 1) : end;
        rest = end + strspn(end, "lh");
        field->conversion = *rest++;
        if (field->conversion == '\0' || strchr("dioxXufFeEgGsvVr", field->conversion) == NULL)
            return false;
        bool whole = strchr("dioxXu", field->conversion) != NULL, text = strchr("svVr", field->conversion);
        field->format = g_strdup_printf("%.*s%s%c", (int)(end - start), start, whole ? "ll" : "",
                                        text ? 's' : field->conversion);
    }
    return *read_plain_text(rest, &field->after) == '\0';
}

Fields *fields_for_format(char **pairs, GError **error)
{
    g_autoptr(Fields) fields = fields_new();
    for (char **pair = pairs; *pair != NULL; pair += 2) {
        if (pair[1] == NULL) {
            usage_error(error, "-format takes a format and an expression, as in -format '%%s\\n' Name");
            return NULL;
        }
        PrintedField *field = add_field(fields, "-format", pair[1], error);
        if (field == NULL)
            return NULL;
        if (!read_format(field, pair[0])) {
            usage_error(error, "-format '%s': expected at most one conversion, such as %%s, %%d or %%.2f",
                        pair[0]);
            return NULL;
        }
    }
    return g_steal_pointer(&fields);
}

static void append_text(GString *out, char conversion, const Expr *expr, Value value, const Ad *ad)
{
    if (conversion == 'r' || (conversion == 's' && value.type != VALUE_STRING)) {
        const Expr *written = expr_kind(expr) == EXPR_REFERENCE ? ad_lookup(ad, expr_name(expr)) : NULL;
        if (written != NULL || (conversion == 'r' && expr_kind(expr) != EXPR_REFERENCE)) {
            expr_print(out, written != NULL ? written : expr, SYNTAX_OLD);
            return;
        }
    }
    if (value.type == VALUE_STRING && conversion != 'V')
        g_string_append_len(out, value.string, value.length);
    else
        value_print(out, value, SYNTAX_OLD);
}

/* As in HTCondor, a field whose value does not suit its conversion prints nothing at all. */
static void append_formatted(GString *out, const PrintedField *field, const Expr *expr, Value value,
                             const Ad *ad)
{
    bool defined = value.type != VALUE_UNDEFINED ||
                   (expr_kind(expr) == EXPR_REFERENCE && ad_lookup(ad, expr_name(expr)) != NULL);
    double number = 0;
    if (field->conversion == '\0' || field->conversion == 's'
            ? !defined
            : strchr("vVr", field->conversion) == NULL && !value_to_number(value, &number))
        return;
    g_string_append(out, field->before);
    if (field->conversion != '\0' && strchr("svVr", field->conversion) != NULL) {
        g_autoptr(GString) text = g_string_new(NULL);
        append_text(text, field->conversion, expr, value, ad);
        g_string_append_printf(out, field->format, text->str);
    } else if (field->conversion != '\0' && strchr("fFeEgG", field->conversion) != NULL) {
        g_string_append_printf(out, field->format, number);
    } else if (field->conversion != '\0') {
        Value whole = value.type == VALUE_REAL ? value_truncated(number) : value;
        g_string_append_printf(out, field->format, (long long)whole.integer);
    }
    g_string_append(out, field->after);
}

static void append_field(GString *out, const Fields *fields, size_t index, Evaluator *evaluator, const Ad *ad)
{
    const PrintedField *field = &g_array_index(fields->fields, PrintedField, index);
    const Expr *expr = fields->expressions->pdata[index];
    Value value =
        field->conversion != 'r' ? evaluate(evaluator, expr, &(Scope){.ad = ad}, NULL) : VALUE_OF_UNDEFINED;
    if (field->heading == NULL)
        append_formatted(out, field, expr, value, ad);
    else
        append_text(out, field->conversion, expr, value, ad);
    evaluator_reset(evaluator);
}

/* Row 0 is the headings. */
static void print_aligned(const Fields *fields, const GPtrArray *ads, Evaluator *evaluator, GString *out)
{
    enum {
        WIDEST = 200
    };
    size_t count = fields->fields->len;
    g_autofree size_t *widths = g_new0(size_t, count);
    g_autoptr(GString) cells = g_string_new(NULL);
    for (size_t row = 0; row <= ads->len; row++) {
        for (size_t i = 0; i < count; i++) {
            size_t start = cells->len;
            if (row == 0)
                g_string_append(cells, g_array_index(fields->fields, PrintedField, i).heading);
            else
                append_field(cells, fields, i, evaluator, ads->pdata[row - 1]);
            widths[i] = MAX(widths[i], MIN(cells->len - start, WIDEST));
            g_string_append_c(cells, '\0');
        }
    }
    for (const char *cell = cells->str; cell < cells->str + cells->len;) {
        g_string_append(out, fields->before_ad);
        for (size_t i = 0; i < count; i++, cell += strlen(cell) + 1) {
            size_t start = g_string_append(out, g_array_index(fields->fields, PrintedField, i).before)->len;
            for (g_string_append(out, cell); i + 1 < count && out->len < start + widths[i];)
                g_string_append_c(out, ' ');
        }
        listing_drain(g_string_append(out, fields->after_ad), false);
    }
}

void fields_append(const Fields *fields, GString *out, Evaluator *evaluator, const Ad *ad)
{
    g_string_append(out, fields->before_ad);
    for (size_t i = 0; i < fields->fields->len; i++) {
        const PrintedField *field = &g_array_index(fields->fields, PrintedField, i);
        if (field->heading != NULL)
            g_string_append(out, field->before);
        append_field(out, fields, i, evaluator, ad);
    }
    g_string_append(out, fields->after_ad);
}

void fields_print(const Fields *fields, const GPtrArray *ads, int64_t now, const UserMaps *maps)
{
    g_autoptr(Evaluator) evaluator = evaluator_new_with_maps(now, maps);
    g_autoptr(GString) out = g_string_new(NULL);
    if (fields->headings && ads->len > 0)
        print_aligned(fields, ads, evaluator, out);
    for (guint row = 0; !fields->headings && row < ads->len; row++) {
        fields_append(fields, out, evaluator, ads->pdata[row]);
        listing_drain(out, false);
    }
    listing_drain(out, true);
}
