/* It runs on every ad that is read, so it looks up no name in most. Where a layout has the attributes of the
 * table is worked out once, as is which attributes of a base ad may be wrong; an ad then costs a look at each
 * such value that the ad before it does not share. */
#include "negotiator/ads/ad-checker.h"

#include "classad/eval.h"
#include "classad/literal.h"
#include "negotiator/pool/resources.h"
#include "negotiator/rules/topology.h"

#include <inttypes.h>
#include <string.h>

enum {
    KIND_COUNT = 4,
    MOST_REMEMBERED = 1024,
    MOST_REFERENCES_FOLLOWED = 8,
    MOST_SHOWN_BYTES = 60,
};

/* The rows of one kind of ad. */
typedef struct {
    const AdLayout *names;
    const AttributeRow **rows;     /* by position in `names` */
    const AttributeRow *by_prefix; /* such as Request<resource>, or NULL */
    char *prefix;                  /* in lower case */
    const AttributeRow *resource;  /* for each name in MachineResources that has no row of its own */
    GHashTable *layouts;           /* from a layout to a GArray of the RowPositions in it */
    GHashTable *bases;             /* from a base ad to a GArray of the SuspectAttributes in it */
    const Ad *last_right;          /* the last ad, if its own values were all surely right */
} AdSchema;

/* Where a layout has the attribute of a row. */
typedef struct {
    uint32_t position;
    const AttributeRow *row;
} RowPosition;

/* An attribute that may be wrong. The name is borrowed from an ad. */
typedef struct {
    const Name *name;
    const AttributeRow *row;
} SuspectAttribute;

/* The ads of one source that have one fault in one attribute. */
typedef struct {
    const char *source;
    const AttributeRow *row;
    const Name *word; /* if not NULL, there is no fault if another ad has this attribute */
    size_t count;
    char *first; /* the warning about the first */
} TypeFault;

struct AdChecker {
    AdSchema schemas[KIND_COUNT];
    Evaluator *evaluator;
    GHashTable *topologies; /* the expressions that are good ones */
    GPtrArray *faults;      /* in order of discovery */
    GHashTable *fault_set;
    GHashTable *known_words; /* keys of names; NULL until the pool's ads are shown */
    bool ad_is_partial;
};

typedef struct {
    AdChecker *checker;
    AdSchema *schema;
    const Ad *ad;
    const char *source;
    size_t line;
} CheckedAd;

static guint fault_hash(gconstpointer key)
{
    const TypeFault *fault = key;
    return g_direct_hash(fault->row) ^ (fault->word != NULL ? fault->word->hash : 0) ^
           g_direct_hash(fault->source);
}

static gboolean fault_equal(gconstpointer first, gconstpointer second)
{
    const TypeFault *a = first, *b = second;
    return a->row == b->row && a->word == b->word && a->source == b->source;
}

static void fault_free(gpointer data)
{
    TypeFault *fault = data;
    g_clear_pointer(&fault->word, name_unref);
    g_free(fault->first);
    g_free(fault);
}

static void schema_init(AdSchema *schema, AdKinds kind)
{
    size_t count = 0;
    const AttributeRow *rows = attribute_table(&count);
    g_autoptr(GPtrArray) names = g_ptr_array_new(), named = g_ptr_array_new();
    for (const AttributeRow *row = rows; row < rows + count; row++) {
        if (row->kind != kind)
            continue;
        const char *placeholder = strchr(row->name, '<');
        if (placeholder == row->name) {
            schema->resource = row;
        } else if (placeholder != NULL) {
            g_assert(schema->by_prefix == NULL);
            schema->by_prefix = row;
            schema->prefix = g_ascii_strdown(row->name, placeholder - row->name);
        } else {
            g_ptr_array_add(names, (void *)name_permanent(row->name));
            g_ptr_array_add(named, (void *)row);
        }
    }
    schema->names = ad_layout_intern((const Name *const *)names->pdata, names->len);
    schema->rows = g_new(const AttributeRow *, names->len);
    for (guint i = 0; i < names->len; i++)
        schema->rows[ad_layout_find(schema->names, names->pdata[i])] = named->pdata[i];
    schema->layouts =
        g_hash_table_new_full(NULL, NULL, (GDestroyNotify)ad_layout_unref, (GDestroyNotify)g_array_unref);
    schema->bases =
        g_hash_table_new_full(NULL, NULL, (GDestroyNotify)ad_unref, (GDestroyNotify)g_array_unref);
}

AdChecker *ad_checker_new(void)
{
    AdChecker *checker = g_new(AdChecker, 1);
    *checker = (AdChecker){
        .evaluator = evaluator_new(0),
        .topologies =
            g_hash_table_new_full(expr_table_hash, expr_table_equal, (GDestroyNotify)expr_unref, NULL),
        .faults = g_ptr_array_new_with_free_func(fault_free),
        .fault_set = g_hash_table_new(fault_hash, fault_equal),
    };
    return checker;
}

void ad_checker_free(AdChecker *checker)
{
    if (checker == NULL)
        return;
    for (AdSchema *schema = checker->schemas; schema < checker->schemas + KIND_COUNT; schema++) {
        ad_layout_unref(schema->names);
        ad_unref(schema->last_right);
        g_free(schema->rows);
        g_free(schema->prefix);
        g_clear_pointer(&schema->layouts, g_hash_table_unref);
        g_clear_pointer(&schema->bases, g_hash_table_unref);
    }
    evaluator_free(checker->evaluator);
    g_hash_table_unref(checker->topologies);
    g_hash_table_unref(checker->fault_set);
    g_ptr_array_unref(checker->faults);
    g_clear_pointer(&checker->known_words, g_hash_table_unref);
    g_free(checker);
}

/* Keeps memory bounded on a stream of ads. */
static void remember(GHashTable *table, const void *key, void *value)
{
    if (g_hash_table_size(table) == MOST_REMEMBERED)
        g_hash_table_remove_all(table);
    g_hash_table_insert(table, (void *)key, value);
}

static const AttributeRow *row_of(const AdSchema *schema, const Name *name)
{
    int position = ad_layout_find(schema->names, name);
    if (position >= 0)
        return schema->rows[position];
    const char *prefix = schema->prefix;
    return prefix != NULL && (name->text[0] | ' ') == prefix[0] && g_str_has_prefix(name->key->text, prefix)
               ? schema->by_prefix
               : NULL;
}

static bool is_topology(AdChecker *checker, const Expr *expr)
{
    if (g_hash_table_contains(checker->topologies, expr))
        return true;
    Topology *topology = topology_new(expr);
    if (topology == NULL)
        return false;
    topology_free(topology);
    remember(checker->topologies, expr_ref(expr), NULL);
    return true;
}

/* The prefix of Request<resource> also starts names that are no amounts, such as RequestedChroot and
 * RequestedFiles. */
static bool is_word_with_prefix(const CheckedAd *checked, const AttributeRow *row, Value value)
{
    return row == checked->schema->by_prefix &&
           (value.type == VALUE_LIST || value.type == VALUE_AD ||
            (value.type == VALUE_STRING && !g_ascii_isdigit(value.string[0])));
}

/* Whether the expression is right in any ad. What may read another ad is not evaluated, which would be slow
 * and prove nothing. */
static bool is_surely_right(const CheckedAd *checked, const AttributeRow *row, const Expr *expr)
{
    ExprKind kind = expr_kind(expr);
    if (kind == EXPR_LITERAL) {
        Value value = expr_literal(expr);
        return value.type == VALUE_UNDEFINED
                   ? attribute_may_be_undefined(row)
                   : attribute_type_allows(row->type, value) || is_word_with_prefix(checked, row, value);
    }
    if (row->type == ATTRIBUTE_TOPOLOGY)
        return is_topology(checked->checker, expr);
    if (kind == EXPR_LIST || kind == EXPR_AD)
        return kind == EXPR_LIST && (row->type == ATTRIBUTE_LIST || row->type == ATTRIBUTE_IDS);
    if (row->scope == READS_ITSELF || !(expr_traits(expr) & EXPR_READS_NAMES) || kind == EXPR_REFERENCE)
        return false;
    if (kind == EXPR_PARENTHESES)
        return is_surely_right(checked, row, expr_child(expr, 0));
    bool gives_no_string = kind == EXPR_UNARY || (kind == EXPR_BINARY && expr_operator(expr) != OP_ELVIS);
    return !attribute_type_is_text(row->type) || (kind != EXPR_SELECT && !gives_no_string);
}

static void append_subject(GString *out, const CheckedAd *checked, AdKinds kind)
{
    const Ad *ad = checked->ad;
    const char *name = literal_string(ad, NAME("Name")), *owner = literal_string(ad, NAME("Owner"));
    if (kind == AD_JOB && ad_literal(ad, NAME("ClusterId")).type == VALUE_INTEGER)
        g_string_append_printf(out, "job %" PRId64 ".%" PRId64 ": ", literal_integer(ad, NAME("ClusterId")),
                               literal_integer(ad, NAME("ProcId")));
    else if (kind == AD_JOB && owner != NULL)
        g_string_append_printf(out, "a job of %.200s: ", owner);
    else if ((kind & (AD_SLOT | AD_ACCOUNT)) && name != NULL)
        g_string_append_printf(out, "%s %.200s: ", kind == AD_SLOT ? "slot" : "account", name);
}

static char *describe(const CheckedAd *checked, SuspectAttribute suspect, const Name *missing)
{
    const AttributeRow *row = suspect.row;
    const Expr *expr = ad_lookup(checked->ad, suspect.name);
    GString *text = g_string_new(checked->source);
    if (checked->line > 0)
        g_string_append_printf(text, ":%zu", checked->line);
    append_subject(g_string_append(text, ": "), checked, row->kind);
    g_string_append_printf(text, "%s = ", suspect.name->text);
    size_t end = text->len + MOST_SHOWN_BYTES;
    expr_print(text, expr, SYNTAX_NEW);
    if (text->len > end)
        g_string_append(g_string_truncate(text, end), "...");
    g_string_append_printf(text, " is not %s, so %s", attribute_type_text(row->type), row->consequence);

    bool wants_text = attribute_type_is_text(row->type);
    if (missing != NULL)
        g_string_append_printf(text, "; %s is undefined%s", missing->text,
                               wants_text ? ", and a string needs double quotes" : "");
    else if (!wants_text && literal_string(checked->ad, suspect.name) != NULL)
        g_string_append(text, "; quotes make it a string");
    return g_string_free(text, FALSE);
}

static void report(const CheckedAd *checked, SuspectAttribute suspect, const Name *missing,
                   bool may_be_elsewhere)
{
    AdChecker *checker = checked->checker;
    TypeFault key = {checked->source, suspect.row, .word = may_be_elsewhere ? missing->key : NULL};
    TypeFault *fault = g_hash_table_lookup(checker->fault_set, &key);
    if (fault == NULL) {
        fault = g_memdup2(&key, sizeof key);
        fault->word = may_be_elsewhere ? name_ref(key.word) : NULL;
        fault->first = describe(checked, suspect, missing);
        g_ptr_array_add(checker->faults, fault);
        g_hash_table_add(checker->fault_set, fault);
    }
    fault->count++;
}

/* Numbers that an ad gets by default, after it has been checked. */
static bool has_default(const Name *name)
{
    return name_equal(name, NAME("Cpus")) || name_equal(name, NAME("SlotID")) ||
           name_equal(name, NAME("RequestCpus")) || name_equal(name, NAME("RequestMemory")) ||
           name_equal(name, NAME("RequestDisk"));
}

/* The first name in the expression that the ad lacks. A branch or a map may mean to give undefined. */
static const Name *missing_name(const Ad *ad, const Expr *expr)
{
    ExprKind kind = expr_kind(expr);
    if (kind == EXPR_CONDITIONAL || expr_is_if_then_else(expr) ||
        (kind == EXPR_CALL && name_equal(expr_name(expr), NAME("userMap"))))
        return NULL;
    bool is_scoped = kind == EXPR_SELECT && expr_kind(expr_child(expr, 0)) == EXPR_REFERENCE &&
                     name_is_special(expr_name(expr_child(expr, 0)));
    if (kind == EXPR_REFERENCE || is_scoped) {
        const Name *name = expr_name(expr);
        return ad_lookup(ad, name) == NULL && !name_is_special(name) && !has_default(name) ? name : NULL;
    }
    const Name *missing = NULL;
    for (size_t i = 0; missing == NULL && i < expr_child_count(expr); i++)
        missing = missing_name(ad, expr_child(expr, i));
    return missing;
}

static bool is_yes_or_no(const Name *name)
{
    return name_equal(name, NAME("yes")) || name_equal(name, NAME("no")) || name_equal(name, NAME("on")) ||
           name_equal(name, NAME("off"));
}

static void check_value(const CheckedAd *checked, SuspectAttribute suspect, const Expr *expr)
{
    const AttributeRow *row = suspect.row;
    Evaluator *evaluator = checked->checker->evaluator;
    Value value = evaluate(evaluator, expr, &(Scope){.ad = checked->ad}, NULL);
    bool is_undefined = value.type == VALUE_UNDEFINED;
    bool is_right = attribute_type_allows(row->type, value) || is_word_with_prefix(checked, row, value);
    evaluator_reset(evaluator);
    if (is_right)
        return;
    const Name *missing = missing_name(checked->ad, expr);
    bool lacks_quotes = attribute_type_is_text(row->type) && expr_kind(expr) != EXPR_CALL;
    if (checked->checker->ad_is_partial && missing != NULL && !is_yes_or_no(missing) && !lacks_quotes)
        return;
    if (!is_undefined || row->type == ATTRIBUTE_TOPOLOGY || expr_kind(expr) == EXPR_LITERAL) {
        report(checked, suspect, missing, false);
    } else if (missing != NULL) {
        bool is_certain =
            row->scope == READS_ITSELF || is_yes_or_no(missing) || expr_kind(expr) == EXPR_BINARY;
        bool names_its_ad = expr_kind(expr) == EXPR_SELECT && missing == expr_name(expr);
        if (is_certain || (row->scope == READS_OTHERS && !names_its_ad))
            report(checked, suspect, missing, !is_certain);
    }
}

/* What the expression stands for, if it only names another attribute of the ad. */
static const Expr *followed(const Ad *ad, const Expr *expr)
{
    for (int i = 0; i < MOST_REFERENCES_FOLLOWED; i++) {
        const Expr *next = expr_kind(expr) == EXPR_REFERENCE     ? ad_lookup(ad, expr_name(expr))
                           : expr_kind(expr) == EXPR_PARENTHESES ? expr_child(expr, 0)
                                                                 : NULL;
        if (next == NULL)
            break;
        expr = next;
    }
    return expr;
}

static void check_suspect(const CheckedAd *checked, SuspectAttribute suspect, const Expr *written)
{
    const Expr *expr = suspect.row->type == ATTRIBUTE_TOPOLOGY ? written : followed(checked->ad, written);
    if (expr == written || !is_surely_right(checked, suspect.row, expr))
        check_value(checked, suspect, expr);
}

static const GArray *places_in(const AdSchema *schema, const AdLayout *layout)
{
    GArray *places = g_hash_table_lookup(schema->layouts, layout);
    if (places != NULL)
        return places;
    places = g_array_new(FALSE, FALSE, sizeof(RowPosition));
    for (uint32_t i = 0; i < layout->count; i++) {
        RowPosition place = {i, row_of(schema, layout->names[i])};
        if (place.row != NULL)
            g_array_append_val(places, place);
    }
    remember(schema->layouts, ad_layout_ref(layout), places);
    return places;
}

/* Most of what differs between ads is counts and dates, so those get no further call. */
static inline bool needs_check(const CheckedAd *checked, const AttributeRow *row, const Expr *expr)
{
    if (expr == NULL)
        return false;
    if (!expr_is_node(expr) && (row->type == ATTRIBUTE_NUMBER || row->type == ATTRIBUTE_AMOUNT)) {
        Value value = expr_literal(expr);
        if (value.type == VALUE_INTEGER && value.integer >= 0)
            return false;
    }
    return !is_surely_right(checked, row, expr);
}

static const GArray *suspects_in_base(const CheckedAd *checked, const Ad *base)
{
    GArray *suspects = g_hash_table_lookup(checked->schema->bases, base);
    if (suspects != NULL)
        return suspects;
    suspects = g_array_new(FALSE, FALSE, sizeof(SuspectAttribute));
    const GArray *places = places_in(checked->schema, base->layout);
    for (guint i = 0; i < places->len; i++) {
        RowPosition place = g_array_index(places, RowPosition, i);
        if (needs_check(checked, place.row, base->values[place.position]))
            g_array_append_vals(suspects, &(SuspectAttribute){base->layout->names[place.position], place.row},
                                1);
    }
    remember(checked->schema->bases, ad_ref(base), suspects);
    return suspects;
}

static void check_resources(const CheckedAd *checked)
{
    const char *text = literal_string(checked->ad, NAME("MachineResources"));
    g_autoptr(ConstResourceList) list = text != NULL ? resource_list_get(text) : NULL;
    for (uint32_t i = 0; list != NULL && i < list->count; i++) {
        const Name *name = list->items[i].name;
        if (row_of(checked->schema, name) != NULL)
            continue;
        const Expr *amount = ad_lookup(checked->ad, name);
        if (needs_check(checked, checked->schema->resource, amount))
            check_suspect(checked, (SuspectAttribute){name, checked->schema->resource}, amount);
    }
}

static void check_own_values(const CheckedAd *checked)
{
    const Ad *ad = checked->ad;
    g_autoptr(ConstAd) last = g_steal_pointer(&checked->schema->last_right);
    bool is_alike = last != NULL && last->layout == ad->layout, is_right = true;
    const GArray *places = places_in(checked->schema, ad->layout);
    for (guint i = 0; i < places->len; i++) {
        RowPosition own = g_array_index(places, RowPosition, i);
        const Expr *expr = ad->values[own.position];
        if ((is_alike && expr == last->values[own.position]) || !needs_check(checked, own.row, expr))
            continue;
        check_suspect(checked, (SuspectAttribute){ad->layout->names[own.position], own.row}, expr);
        is_right = false;
    }
    checked->schema->last_right = is_right ? ad_ref(ad) : NULL;
}

void ad_checker_add(AdChecker *checker, const Ad *ad, AdKinds kind, const char *source, size_t line)
{
    int place = g_bit_nth_lsf(kind, -1);
    g_assert(place >= 0 && place < KIND_COUNT);
    AdSchema *schema = &checker->schemas[place];
    if (schema->names == NULL)
        schema_init(schema, kind);
    const CheckedAd checked = {checker, schema, ad, source, line};
    check_own_values(&checked);
    const GArray *inherited = ad->base != NULL ? suspects_in_base(&checked, ad->base) : NULL;
    for (guint i = 0; inherited != NULL && i < inherited->len; i++) {
        SuspectAttribute suspect = g_array_index(inherited, SuspectAttribute, i);
        if (ad_layout_find(ad->layout, suspect.name) < 0)
            check_suspect(&checked, suspect, ad_lookup(ad->base, suspect.name));
    }
    if (schema->resource != NULL)
        check_resources(&checked);
}

void ad_checker_add_edits(AdChecker *checker, const Ad *edits, const char *source)
{
    checker->ad_is_partial = true;
    ad_checker_add(checker, edits, AD_JOB, source, 0);
    checker->ad_is_partial = false;
}

static void learn_words(GHashTable *words, GHashTable *layouts, const GPtrArray *ads)
{
    for (guint i = 0; i < ads->len; i++)
        for (const Ad *ad = ads->pdata[i]; ad != NULL; ad = ad->base)
            if (g_hash_table_add(layouts, (void *)ad->layout))
                for (uint32_t k = 0; k < ad->count; k++)
                    g_hash_table_add(words, (void *)ad->layout->names[k]->key);
}

void ad_checker_compare(AdChecker *checker, const GPtrArray *slots, const GPtrArray *jobs)
{
    if (checker->faults->len == 0 || slots->len == 0)
        return;
    g_assert(checker->known_words == NULL);
    checker->known_words = g_hash_table_new(NULL, NULL);
    g_autoptr(GHashTable) layouts = g_hash_table_new(NULL, NULL);
    learn_words(checker->known_words, layouts, slots);
    learn_words(checker->known_words, layouts, jobs);
}

/* With no pool to look in, a request may well be for all of something, as in RequestCpus = TotalCpus. */
static bool stands(const AdChecker *checker, const TypeFault *fault)
{
    if (fault->word == NULL)
        return true;
    if (checker->known_words != NULL)
        return !g_hash_table_contains(checker->known_words, fault->word);
    return fault->row->type != ATTRIBUTE_AMOUNT && fault->row->type != ATTRIBUTE_NUMBER;
}

GStrv ad_checker_warnings(const AdChecker *checker)
{
    g_autoptr(GPtrArray) totals = g_ptr_array_new_with_free_func(g_free);
    g_autoptr(GHashTable) by_attribute = g_hash_table_new(fault_hash, fault_equal);
    for (guint i = 0; i < checker->faults->len; i++) {
        const TypeFault *fault = checker->faults->pdata[i];
        if (!stands(checker, fault))
            continue;
        TypeFault key = {fault->source, fault->row, .first = fault->first};
        TypeFault *total = g_hash_table_lookup(by_attribute, &key);
        if (total == NULL) {
            g_ptr_array_add(totals, total = g_memdup2(&key, sizeof key));
            g_hash_table_add(by_attribute, total);
        }
        total->count += fault->count;
    }
    GStrv lines = g_new0(char *, totals->len + 1);
    for (guint i = 0; i < totals->len; i++) {
        const TypeFault *total = totals->pdata[i];
        lines[i] = total->count > 1 ? g_strdup_printf("%s (%zu ads in all)", total->first, total->count)
                                    : g_strdup(total->first);
    }
    return lines;
}
