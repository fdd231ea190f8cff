#include "submit/job-maker.h"

#include <math.h>
#include <string.h>

/* What differs from job to job, besides the queue statement's own variables. */
static const char *const COUNTERS[] = {"Process", "ProcId", "Step", "Row", "ItemIndex", "Node", NULL};

static bool is_among(const char *name, const char *const *names)
{
    while (names != NULL && *names != NULL && !macro_name_equal(name, *names))
        names++;
    return names != NULL && *names != NULL;
}

const char *maker_alias(const JobMaker *maker, const char *name)
{
    static const struct {
        const char *name, *text, *needs;
    } aliases[] = {
        {"JobId", "$(ClusterId).$(ProcId)", NULL},
        {"JobListId", "$(ClusterId)", NULL},
        {"request_cpus", "$(RequestCpus)", "RequestCpus"},
        {"request_memory", "$(RequestMemory)", "RequestMemory"},
        {"vm_vcpus", "$(request_cpus)", NULL},
        {"vm_memory", "$(request_memory)", NULL},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++)
        if (macro_name_equal(name, aliases[i].name) &&
            (aliases[i].needs == NULL || macros_lookup(maker->macros, aliases[i].needs) != NULL))
            return aliases[i].text;
    return NULL;
}

static bool scan_text(JobMaker *maker, const char *text, unsigned depth);

static bool scan_macro(JobMaker *maker, const Macro *macro, unsigned depth)
{
    g_hash_table_add(maker->used, (char *)macro->name);
    if (is_among(macro->name, maker->variables) || depth > MACRO_MAX_NESTING)
        return true;
    void *known = NULL;
    if (g_hash_table_lookup_extended(maker->variation, macro, NULL, &known))
        return known != NULL;
    /* A macro that refers to itself fails when it is expanded. */
    g_hash_table_insert(maker->variation, (void *)macro, NULL);
    bool varies = scan_text(maker, macro->value, depth + 1);
    g_hash_table_insert(maker->variation, (void *)macro, GINT_TO_POINTER(varies));
    return varies;
}

/* Any word within a reference may name a macro, since functions take names. */
static bool scan_text(JobMaker *maker, const char *text, unsigned depth)
{
    bool varies = false;
    for (MacroReference reference; macro_reference_next(text, &reference); text = reference.close + 1) {
        g_autofree char *body = g_strndup(reference.body, reference.close - reference.body);
        varies |= strchr(body, '$') != NULL || g_ascii_strncasecmp(reference.start, "$RANDOM", 7) == 0;
        g_auto(GStrv) words = g_strsplit_set(body, " \t,:()$+*%?<>=!&|\"", -1);
        for (GStrv word = words; *word != NULL; word++) {
            const Macro *macro = macros_lookup(maker->macros, *word);
            const char *alias = macro == NULL ? maker_alias(maker, *word) : NULL;
            if (alias != NULL)
                varies |= scan_text(maker, alias, depth + 1);
            /* Only a function reads a name as arithmetic, such as Process-1. */
            varies |= macro != NULL ? scan_macro(maker, macro, depth)
                                    : is_among(*word, COUNTERS) || strpbrk(*word, "-/") != NULL;
        }
    }
    return varies;
}

bool maker_scan(JobMaker *maker, const char *text)
{
    return scan_text(maker, text, 0);
}

const char *maker_keep(JobMaker *maker, char *text)
{
    g_ptr_array_add(maker->scratch, text);
    return text;
}

const char *maker_text(JobMaker *maker, const char *const *names)
{
    for (; *names != NULL; names++) {
        const Macro *macro = macros_lookup(maker->macros, *names);
        if (macro == NULL)
            continue;
        maker->command = macro;
        if (maker->serial <= 1)
            maker->varies |= scan_macro(maker, macro, 0);
        g_autoptr(GError) failure = NULL;
        char *text = macros_expand(maker->macros, macro->value, &failure);
        if (text == NULL)
            maker_fail(maker, "%s", failure->message);
        else if (*maker_keep(maker, g_strstrip(text)) != '\0')
            return text;
    }
    return NULL;
}

static char *with_command(const JobMaker *maker, const char *format, va_list arguments)
{
    g_autofree char *message = g_strdup_vprintf(format, arguments);
    if (maker->command == NULL)
        return g_steal_pointer(&message);
    g_autofree char *place = macro_origin_text(maker->command->origin);
    return g_strdup_printf("%s: %s: %s", place, maker->command->name, message);
}

void maker_fail(JobMaker *maker, const char *format, ...)
{
    if (maker->failure != NULL)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *message = with_command(maker, format, arguments);
    va_end(arguments);
    g_set_error_literal(&maker->failure, CONFIG_ERROR, CONFIG_ERROR_INVALID, message);
    maker->failure_has_line = maker->command != NULL;
}

void maker_warn(JobMaker *maker, const char *format, ...)
{
    if (!g_hash_table_add(maker->warned, (void *)maker->command))
        return;
    va_list arguments;
    va_start(arguments, format);
    g_ptr_array_add(maker->warnings, with_command(maker, format, arguments));
    va_end(arguments);
}

bool maker_boolean(JobMaker *maker, const char *text, bool otherwise)
{
    if (text != NULL && !macro_text_to_boolean(text, NULL, &otherwise))
        maker_fail(maker, "expected true or false, not \"%.200s\"", text);
    return otherwise;
}

int64_t maker_integer(JobMaker *maker, const char *text, int64_t otherwise)
{
    double number = 0;
    if (text == NULL)
        return otherwise;
    if (macro_text_to_number(text, NULL, &number) && number == floor(number) && fabs(number) < 0x1p62)
        return (int64_t)number;
    maker_fail(maker, "expected a whole number, not \"%.200s\"", text);
    return otherwise;
}

const char *maker_unquoted(JobMaker *maker, const char *text)
{
    size_t length = text != NULL ? strlen(text) : 0;
    bool quoted = length >= 2 && text[0] == '"' && text[length - 1] == '"';
    return quoted ? maker_keep(maker, g_strndup(text + 1, length - 2)) : text;
}

int maker_choice(JobMaker *maker, const char *text, const char *const *choices)
{
    if (text == NULL)
        return -1;
    text = maker_unquoted(maker, text);
    for (int i = 0; choices[i] != NULL; i++)
        if (macro_name_equal(text, choices[i]))
            return i;
    g_autofree char *list = g_strjoinv(", ", (char **)choices);
    maker_fail(maker, "expected one of %s, not \"%.200s\"", list, text);
    return -1;
}

const Expr *maker_parse(JobMaker *maker, const char *text)
{
    g_autoptr(GError) failure = NULL;
    const Expr *expr = expr_parse(text, strlen(text), SYNTAX_OLD, NULL, &failure);
    if (expr == NULL)
        maker_fail(maker, "%s, in %.200s", failure->message, text);
    return expr;
}

const Expr *maker_attribute(JobMaker *maker, const Name *name)
{
    size_t set_for = GPOINTER_TO_SIZE(g_hash_table_lookup(maker->changeable, name->key));
    maker->varies |= set_for != 0;
    return set_for == 0 || set_for == maker->serial ? ad_builder_lookup(maker->ad, name) : NULL;
}

Value maker_literal(JobMaker *maker, const Name *name)
{
    const Expr *expr = maker_attribute(maker, name);
    return expr != NULL && expr_kind(expr) == EXPR_LITERAL ? expr_literal(expr) : VALUE_OF_UNDEFINED;
}

void maker_force(JobMaker *maker, const Name *name, const Expr *expr)
{
    if (expr == NULL)
        return;
    if (maker->serial == 1)
        g_ptr_array_add(maker->written, (void *)name->key);
    else if (g_hash_table_contains(maker->changeable, name->key))
        g_hash_table_insert(maker->changeable, (void *)name->key, GSIZE_TO_POINTER(maker->serial));
    const Expr *present = ad_builder_lookup(maker->ad, name);
    if (present != NULL && expr_equal(present, expr))
        expr_unref(expr);
    else
        ad_builder_take(maker->ad, name, expr);
}

void maker_take(JobMaker *maker, const Name *name, const Expr *expr)
{
    if (g_hash_table_contains(maker->forced, name->key))
        expr_unref(expr);
    else
        maker_force(maker, name, expr);
}

void maker_leave_unset(JobMaker *maker, const Name *name)
{
    if (maker->serial == 1 && ad_builder_lookup(maker->ad, name) == NULL)
        g_ptr_array_add(maker->written, (void *)name->key);
}

void maker_set_string(JobMaker *maker, const Name *name, const char *text)
{
    if (text != NULL)
        maker_take(maker, name, expr_from_string(text));
}

void maker_set_expr(JobMaker *maker, const Name *name, const char *text)
{
    if (text != NULL)
        maker_take(maker, name, maker_parse(maker, text));
}

void maker_set_integer(JobMaker *maker, const Name *name, int64_t integer)
{
    maker_take(maker, name, expr_from_integer(integer));
}

int compare_texts(const void *a, const void *b)
{
    return g_ascii_strcasecmp(*(const char *const *)a, *(const char *const *)b);
}
