#include "tools/listing/ad-output.h"

#include "classad/formats/writer.h"
#include "tools/command/command.h"
#include "tools/listing/print-format.h"

#include <string.h>

static struct {
    char **constraints, **sort_keys, **attributes, **autoformat, **format;
    char *autoformat_flags, *long_form, *print_format;
    gboolean as_long, as_json, as_json_lines, as_xml;
    gint64 limit;
} given = {.limit = INT64_MAX};

#define HIDDEN(name, kind, place, argument)                        \
    {                                                              \
        name, 0, G_OPTION_FLAG_HIDDEN, kind, place, NULL, argument \
    }

const GOptionEntry ad_output_options[] = {
    {"constraint", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.constraints, "Only ads for which this is true",
     "EXPR"},
    {"sort", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.sort_keys, "Order by this; 'no' keeps the order read",
     "EXPR"},
    {"limit", 0, 0, G_OPTION_ARG_INT64, &given.limit, "At most this many ads", "N"},
    HIDDEN("match", G_OPTION_ARG_INT64, &given.limit, "N"),
    {"af", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.autoformat,
     "Print these values; -af:h adds headings, :l labels, :j job ids, :t tabs", "EXPR..."},
    {"format", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.format, "Print a value as printf would",
     "FORMAT EXPR..."},
    {"print-format", 0, 0, G_OPTION_ARG_FILENAME, &given.print_format,
     "Print the table that this file lays out", "FILE"},
    {"long", 'l', 0, G_OPTION_ARG_NONE, &given.as_long, "Print whole ads; -long:new is bracketed", NULL},
    {"json", 0, 0, G_OPTION_ARG_NONE, &given.as_json, "Print whole ads as JSON", NULL},
    {"jsonl", 0, 0, G_OPTION_ARG_NONE, &given.as_json_lines, "Print whole ads as JSON, one to a line", NULL},
    {"xml", 0, 0, G_OPTION_ARG_NONE, &given.as_xml, "Print whole ads as XML", NULL},
    {"attributes", 0, 0, G_OPTION_ARG_FILENAME_ARRAY, &given.attributes, "Cut whole ads down to these",
     "A,B"},
    HIDDEN("af:", G_OPTION_ARG_FILENAME, &given.autoformat_flags, NULL),
    HIDDEN("autoformat", G_OPTION_ARG_FILENAME_ARRAY, &given.autoformat, "EXPR..."),
    HIDDEN("autoformat:", G_OPTION_ARG_FILENAME, &given.autoformat_flags, NULL),
    HIDDEN("long:", G_OPTION_ARG_FILENAME, &given.long_form, NULL),
    G_OPTION_ENTRY_NULL,
};

struct AdOutput {
    const Expr *constraint; /* or NULL */
    GPtrArray *sort_keys;   /* of const Expr */
    guint64 descending;     /* a bit for each of the first */
    bool keeps_order;
    GPtrArray *attributes; /* of const Expr: references */
    Fields *fields;        /* or NULL */
    PrintFormat *table;    /* or NULL */
    int format;            /* an AdFormat, or -1 */
    LiveFilter filter;
    GString *filter_text;
    GPtrArray *filter_names;
    const UserMaps *user_maps;
};

void ad_output_free(AdOutput *output)
{
    if (output == NULL)
        return;
    expr_unref(output->constraint);
    g_ptr_array_unref(output->sort_keys);
    g_ptr_array_unref(output->attributes);
    fields_free(output->fields);
    print_format_free(output->table);
    g_string_free(output->filter_text, TRUE);
    g_ptr_array_unref(output->filter_names);
    user_maps_unref(output->user_maps);
    g_free(output);
}

void ad_output_require(AdOutput *output, const Expr *condition)
{
    output->constraint =
        output->constraint ? expr_new_binary(OP_AND, output->constraint, condition) : condition;
}

static bool read_selection(AdOutput *output, GError **error)
{
    for (char **source = given.constraints; source != NULL && *source != NULL; source++) {
        const Expr *constraint = option_expression("-constraint", *source, error);
        if (constraint == NULL)
            return false;
        ad_output_require(output, constraint);
    }
    for (char **source = given.sort_keys; source != NULL && *source != NULL; source++) {
        const Expr *key = option_expression("-sort", *source, error);
        if (key == NULL)
            return false;
        g_ptr_array_add(output->sort_keys, (gpointer)key);
        output->keeps_order |= strcmp(*source, "no") == 0;
    }
    return given.limit >= 0 || usage_error(error, "-limit cannot be negative");
}

static void read_attributes(AdOutput *output)
{
    for (char **list = given.attributes; list != NULL && *list != NULL; list++) {
        g_auto(GStrv) words = macro_split_list(*list);
        for (char **word = words; *word != NULL; word++) {
            const Name *name = name_intern(*word, strlen(*word));
            g_ptr_array_add(output->attributes, (gpointer)expr_new_reference(name));
            name_unref(name);
        }
    }
}

static bool read_table(AdOutput *output, GError **error)
{
    const PrintFormat *table = output->table = print_format_read(given.print_format, error);
    if (table == NULL)
        return false;
    for (guint i = 0; i < table->conditions->len; i++)
        ad_output_require(output, expr_ref(table->conditions->pdata[i]));
    for (guint i = 0; i < table->sort_keys->len; i++)
        g_ptr_array_insert(output->sort_keys, (gint)i, (gpointer)expr_ref(table->sort_keys->pdata[i]));
    output->descending = table->descending;
    return true;
}

static bool read_form(AdOutput *output, GError **error)
{
    static const char *const forms[] = {
        [AD_FORMAT_LONG] = "long",        [AD_FORMAT_BRACKETED] = "new", [AD_FORMAT_JSON] = "json",
        [AD_FORMAT_JSON_LINES] = "jsonl", [AD_FORMAT_XML] = "xml",       NULL};
    bool whole = given.as_long || given.as_json || given.as_json_lines || given.as_xml;
    if (given.as_json + given.as_json_lines + given.as_xml + (given.long_form != NULL) > 1 ||
        whole + (given.autoformat != NULL) + (given.format != NULL) + (given.print_format != NULL) > 1)
        return usage_error(error, "choose one of -af, -format, -print-format, -long, -json, -jsonl and -xml");
    if (given.print_format != NULL)
        return read_table(output, error);
    if (given.autoformat != NULL)
        return (output->fields = fields_for_autoformat(given.autoformat, given.autoformat_flags, error)) !=
               NULL;
    if (given.format != NULL)
        return (output->fields = fields_for_format(given.format, error)) != NULL;
    if (!whole && given.attributes == NULL)
        return true;
    read_attributes(output);
    const char *form = given.as_json         ? "json"
                       : given.as_json_lines ? "jsonl"
                       : given.as_xml        ? "xml"
                                             : given.long_form;
    output->format = command_choice("-long:", form, forms, error);
    return output->format >= 0;
}

AdOutput *ad_output_new(GError **error)
{
    g_autoptr(AdOutput) output = g_new(AdOutput, 1);
    *output = (AdOutput){
        .sort_keys = g_ptr_array_new_with_free_func((GDestroyNotify)expr_unref),
        .attributes = g_ptr_array_new_with_free_func((GDestroyNotify)expr_unref),
        .format = -1,
        .filter_text = g_string_new(NULL),
        .filter_names = g_ptr_array_new_with_free_func(g_free),
    };
    return read_selection(output, error) && read_form(output, error) ? g_steal_pointer(&output) : NULL;
}

bool ad_output_may_omit(const AdOutput *output)
{
    return output->constraint != NULL || given.limit != INT64_MAX;
}

bool ad_output_sorts(const AdOutput *output)
{
    return output->sort_keys->len > 0;
}

int64_t ad_output_limit(G_GNUC_UNUSED const AdOutput *output)
{
    return given.limit;
}

bool ad_output_prints_ads(const AdOutput *output)
{
    return output->fields != NULL || output->table != NULL || output->format >= 0;
}

bool ad_output_wants_title(const AdOutput *output)
{
    return output->table != NULL && output->table->has_title;
}

bool ad_output_wants_summary(const AdOutput *output)
{
    return output->table != NULL && output->table->has_summary;
}

/* False if the expression may read attributes that it does not name. */
static bool collect_names(GPtrArray *names, const Expr *expr)
{
    if (expr == NULL || expr_kind(expr) == EXPR_LITERAL)
        return true;
    ExprKind kind = expr_kind(expr);
    if (kind == EXPR_AD || (expr_traits(expr) & EXPR_READS_ANY_NAME) ||
        (kind == EXPR_REFERENCE && name_scope(expr_name(expr)) != SCOPE_NAME_NONE))
        return false;
    if (kind == EXPR_REFERENCE || kind == EXPR_ABSOLUTE || kind == EXPR_SELECT)
        g_ptr_array_add(names, g_strdup(expr_name(expr)->text));
    const Expr *scope = kind == EXPR_SELECT ? expr_child(expr, 0) : NULL;
    if (scope != NULL && expr_kind(scope) == EXPR_REFERENCE &&
        name_scope(expr_name(scope)) != SCOPE_NAME_NONE)
        return true;
    for (size_t i = 0; i < expr_child_count(expr); i++)
        if (!collect_names(names, expr_child(expr, i)))
            return false;
    return true;
}

static bool collect_all_names(GPtrArray *names, const GPtrArray *expressions)
{
    for (guint i = 0; i < expressions->len; i++)
        if (!collect_names(names, expressions->pdata[i]))
            return false;
    return true;
}

const LiveFilter *ad_output_filter(AdOutput *output, const char *names)
{
    if (output->constraint != NULL) {
        expr_print(g_string_truncate(output->filter_text, 0), output->constraint, SYNTAX_EXACT);
        output->filter.constraint = output->filter_text->str;
    }
    GPtrArray *all = output->filter_names;
    g_ptr_array_set_size(all, 0);
    g_auto(GStrv) own_names = macro_split_list(names);
    for (char **name = own_names; *name != NULL; name++)
        g_ptr_array_add(all, g_strdup(*name));
    bool known = (output->format < 0 || output->attributes->len > 0) &&
                 collect_names(all, output->constraint) && collect_all_names(all, output->sort_keys) &&
                 collect_all_names(all, output->attributes) &&
                 (output->fields == NULL || collect_all_names(all, fields_expressions(output->fields)));
    for (guint i = 0; known && output->table != NULL && i < output->table->columns->len; i++)
        known = collect_names(all, g_array_index(output->table->columns, PrintColumn, i).expr);
    g_ptr_array_add(all, NULL);
    output->filter.projection = known ? (const char *const *)all->pdata : NULL;
    return &output->filter;
}

typedef struct {
    const Ad *ad;
    AdOrder order;
    Value *keys;
} SortedAd;

/* Numbers come first, then strings, then all else. */
static int compare_values(Value a, Value b)
{
    double x = 0, y = 0;
    int a_class = value_to_number(a, &x) ? 0 : a.type == VALUE_STRING ? 1 : 2;
    int b_class = value_to_number(b, &y) ? 0 : b.type == VALUE_STRING ? 1 : 2;
    if (a_class != b_class)
        return a_class - b_class;
    return a_class == 1 ? strverscmp(a.string, b.string) : (x > y) - (x < y);
}

static int compare_rows(gconstpointer first, gconstpointer second, gpointer data)
{
    const AdOutput *output = data;
    const SortedAd *a = first, *b = second;
    int sign = 0;
    for (size_t i = 0; sign == 0 && i < output->sort_keys->len; i++) {
        bool descends = i < 64 && (output->descending >> i & 1);
        sign = descends ? compare_values(b->keys[i], a->keys[i]) : compare_values(a->keys[i], b->keys[i]);
    }
    for (size_t i = 0; sign == 0 && i < G_N_ELEMENTS(a->order.texts); i++)
        if (a->order.texts[i] != b->order.texts[i])
            sign = strverscmp(a->order.texts[i], b->order.texts[i]);
    for (size_t i = 0; sign == 0 && i < G_N_ELEMENTS(a->order.numbers); i++)
        sign = (a->order.numbers[i] > b->order.numbers[i]) - (a->order.numbers[i] < b->order.numbers[i]);
    return sign;
}

static void sort_ads(GPtrArray *ads, const AdOutput *output, Evaluator *evaluator, AdOrderOf order)
{
    const GPtrArray *sort_keys = output->sort_keys;
    guint key_count = sort_keys->len;
    g_autofree SortedAd *rows = g_new(SortedAd, ads->len);
    g_autofree Value *keys = g_new(Value, (size_t)ads->len * key_count + 1);
    bool sorted = true;
    for (size_t i = 0; i < ads->len; i++) {
        const Ad *ad = ads->pdata[i];
        rows[i] = (SortedAd){ad, order != NULL ? order(evaluator, ad) : (AdOrder){.texts = {NULL}},
                             &keys[i * key_count]};
        for (size_t k = 0; k < key_count; k++)
            rows[i].keys[k] = evaluate(evaluator, sort_keys->pdata[k], &(Scope){.ad = ad}, NULL);
        sorted = sorted && (i == 0 || compare_rows(&rows[i - 1], &rows[i], (gpointer)output) <= 0);
    }
    if (sorted)
        return;
    g_qsort_with_data(rows, (gint)ads->len, sizeof(SortedAd), compare_rows, (gpointer)output);
    for (size_t i = 0; i < ads->len; i++)
        ads->pdata[i] = (gpointer)rows[i].ad;
}

void ad_output_set_user_maps(AdOutput *output, const UserMaps *maps)
{
    g_assert(output->user_maps == NULL);
    output->user_maps = user_maps_ref(maps);
}

GPtrArray *ad_output_select(const AdOutput *output, const GPtrArray *ads, int64_t now, AdOrderOf order)
{
    g_autoptr(Evaluator) evaluator = evaluator_new_with_maps(now, output->user_maps);
    GPtrArray *selected = g_ptr_array_sized_new(ads->len);
    for (guint i = 0; i < ads->len; i++) {
        if (output->constraint == NULL ||
            value_is_true(evaluate(evaluator, output->constraint, &(Scope){.ad = ads->pdata[i]}, NULL)))
            g_ptr_array_add(selected, ads->pdata[i]);
        evaluator_reset(evaluator);
    }
    if (!output->keeps_order && (order != NULL || output->sort_keys->len > 0))
        sort_ads(selected, output, evaluator, order);
    if (selected->len > given.limit)
        g_ptr_array_set_size(selected, (gint)given.limit);
    return selected;
}

/* The names keep the ad's spelling. */
static const Ad *cut_down(const Ad *ad, const GPtrArray *attributes)
{
    AdBuilder *builder = ad_builder_new(NULL);
    for (guint i = 0; i < attributes->len; i++) {
        const Name *name = expr_name(attributes->pdata[i]);
        const Expr *value = ad_lookup(ad, name);
        if (value == NULL)
            continue;
        const AdLayout *layout = ad_layout_find(ad->layout, name) >= 0 ? ad->layout : ad->base->layout;
        ad_builder_take(builder, layout->names[ad_layout_find(layout, name)], expr_ref(value));
    }
    return ad_builder_end(builder);
}

void ad_output_print(const AdOutput *output, const GPtrArray *ads, int64_t now)
{
    if (output->fields != NULL) {
        fields_print(output->fields, ads, now, output->user_maps);
        return;
    }
    if (output->table != NULL) {
        g_autoptr(Evaluator) evaluator = evaluator_new_with_maps(now, output->user_maps);
        print_format_print(output->table, ads, evaluator);
        return;
    }
    if (ads->len == 0 && output->format == AD_FORMAT_JSON && command_condor_name != NULL &&
        !g_str_equal(command_condor_name, "condor_history"))
        return;
    g_autoptr(GString) out = g_string_new(NULL);
    AdWriter *writer = ad_writer_new((AdFormat)output->format, out);
    for (guint i = 0; i < ads->len; i++) {
        g_autoptr(ConstAd) part =
            output->attributes->len > 0 ? cut_down(ads->pdata[i], output->attributes) : NULL;
        if (part == NULL || part->count > 0)
            ad_writer_add(writer, part != NULL ? part : ads->pdata[i]);
        listing_drain(out, false);
    }
    ad_writer_end(writer);
    listing_drain(out, true);
}
