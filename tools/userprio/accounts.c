/* The ads behind haggle userprio's table. */
#include "config/suggest.h"
#include "tools/userprio/userprio.h"

#include <math.h>

static int compare_by_number(const void *left, const void *right, void *evaluator)
{
    int64_t a = ad_integer(evaluator, *(const Ad *const *)left, NAME("SubmittorId"), INT64_MAX);
    int64_t b = ad_integer(evaluator, *(const Ad *const *)right, NAME("SubmittorId"), INT64_MAX);
    return (a > b) - (a < b);
}

/* An ad that a negotiator wrote is shown as it is. One that a person wrote needs the ledger's defaults. */
static const Ad *as_shown(const Inquiry *inquiry, const Ad *derived, bool rolled_up)
{
    const Negotiation *negotiation = inquiry->negotiation;
    Evaluator *evaluator = inquiry->evaluator;
    const char *name = ad_string(evaluator, derived, NAME("Name"), "");
    const Account *account = ledger_find(negotiation->ledger, name);
    const Ad *source = account != NULL ? account->source : NULL;
    bool complete = source != NULL && ad_lookup(source, NAME("AccountingGroup")) != NULL &&
                    ad_lookup(source, NAME("IsAccountingGroup")) != NULL;
    bool as_read = complete && negotiation->result == NULL;
    AdBuilder *builder = ad_builder_new(as_read ? source : derived);
    if (ad_integer(evaluator, derived, NAME("LastUsageTime"), 0) == 0 &&
        (source == NULL || ad_lookup(source, NAME("LastUsageTime")) == NULL))
        ad_builder_remove(builder, NAME("LastUsageTime"));
    if (!ad_boolean(evaluator, derived, NAME("IsAccountingGroup"), false) ||
        (as_read && !rolled_up && !snapshot_is_live()))
        return ad_builder_end(builder);

    /* A group has a factor only if one is set for it; but a roll-up shows the default. */
    const Group *group = group_tree_find(negotiation->policy->groups, name);
    bool has_factor = !ad_boolean(evaluator, derived, NAME("PriorityFactorIsDefault"), false) ||
                      (group != NULL && group->priority_factor > 0);
    double factor = has_factor || rolled_up ? ad_number(evaluator, derived, NAME("PriorityFactor"), 0) : 0;
    ad_builder_set(builder, NAME("PriorityFactor"), value_real(factor));
    return ad_builder_end(builder);
}

static double earlier_time(double a, double b)
{
    return a > 0 && b > 0 ? fmin(a, b) : fmax(a, b);
}

static double sum(double a, double b)
{
    return a + b;
}

static const Ad *add_use(Evaluator *evaluator, const Ad *total, const Ad *part)
{
    const struct {
        const Name *name;
        double (*combine)(double, double);
        bool whole;
    } figures[] = {
        {NAME("ResourcesUsed"), sum, true},           {NAME("WeightedResourcesUsed"), sum, false},
        {NAME("AccumulatedUsage"), sum, false},       {NAME("WeightedAccumulatedUsage"), sum, false},
        {NAME("BeginUsageTime"), earlier_time, true}, {NAME("LastUsageTime"), fmax, true}};
    AdBuilder *builder = ad_builder_new(total);
    for (size_t i = 0; i < G_N_ELEMENTS(figures); i++) {
        double number = figures[i].combine(ad_number(evaluator, total, figures[i].name, 0),
                                           ad_number(evaluator, part, figures[i].name, 0));
        ad_builder_set(builder, figures[i].name,
                       figures[i].whole ? quantity_value(number) : value_real(number));
    }
    return ad_builder_end(builder);
}

static void roll_up(Evaluator *evaluator, GPtrArray *accounts)
{
    g_autoptr(GPtrArray) own = ad_array_new();
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < accounts->len; i++) {
        const Ad *ad = accounts->pdata[i];
        if (!ad_boolean(evaluator, ad, NAME("IsAccountingGroup"), false))
            continue;
        g_ptr_array_add(own, (void *)ad);
        g_hash_table_insert(places, (char *)ad_string(evaluator, ad, NAME("Name"), ""), &accounts->pdata[i]);
        AdBuilder *builder = ad_builder_new(ad);
        ad_builder_set(builder, NAME("Priority"), value_real(0));
        accounts->pdata[i] = (void *)ad_builder_end(builder);
    }
    for (guint i = 0; i < own->len; i++) {
        g_autofree char *name = g_strdup(ad_string(evaluator, own->pdata[i], NAME("Name"), ""));
        for (bool at_root = g_str_equal(name, ROOT_GROUP_NAME); !at_root;) {
            char *dot = strrchr(name, '.');
            at_root = dot == NULL;
            if (!at_root)
                *dot = '\0';
            const Ad **ancestor = g_hash_table_lookup(places, at_root ? ROOT_GROUP_NAME : name);
            g_autoptr(ConstAd) before = ancestor != NULL ? *ancestor : NULL;
            if (before != NULL)
                *ancestor = add_use(evaluator, before, own->pdata[i]);
        }
    }
}

GPtrArray *userprio_accounts(Inquiry *inquiry, bool rolled_up)
{
    const Negotiation *negotiation = inquiry->negotiation;
    if (snapshot_in_files() & SNAPSHOT_SLOTS) {
        const CycleResult *result = inquiry_run(inquiry, &(CycleOptions){.explain = EXPLAIN_NOTHING});
        /* At the accounts' own time, so that the priorities stay those that the cycle read. */
        int64_t updated = ledger_updated(negotiation->ledger);
        ledger_observe(negotiation->ledger, negotiation->policy, negotiation->pool,
                       updated > 0 ? updated : result->now);
    }
    GPtrArray *accounts = accounting_ads(negotiation->ledger, negotiation->policy, negotiation->result);
    for (guint i = 0; i < accounts->len; i++) {
        g_autoptr(ConstAd) derived = accounts->pdata[i];
        accounts->pdata[i] = (void *)as_shown(inquiry, derived, rolled_up);
    }
    g_ptr_array_sort_with_data(accounts, compare_by_number, inquiry->evaluator);
    if (rolled_up)
        roll_up(inquiry->evaluator, accounts);
    return accounts;
}

const Ad *userprio_numbered_ad(const GPtrArray *accounts, int64_t now)
{
    AdBuilder *builder = ad_builder_new(NULL);
    ad_builder_set(builder, NAME("NumSubmittors"), value_integer(accounts->len));
    ad_builder_set(builder, NAME("LastUpdate"), value_integer(now));
    g_autoptr(GString) text = g_string_new(NULL);
    for (guint i = 0; i < accounts->len; i++) {
        const Name *name = NULL;
        const Expr *expr = NULL;
        for (AdIter iter = {.ad = accounts->pdata[i]}; ad_iter_next(&iter, &name, &expr);) {
            if (name_equal(name, NAME("SubmittorId")) || name_equal(name, NAME("MyType")))
                continue;
            g_string_assign(text, name->text);
            if (!name_equal(name, NAME("LastUpdate")))
                g_string_append_printf(text, "%u", i + 1);
            const Name *numbered = name_intern(text->str, text->len);
            ad_builder_take(builder, numbered, expr_ref(expr));
            name_unref(numbered);
        }
    }
    return ad_builder_end(builder);
}

char *userprio_hint(const Inquiry *inquiry, const char *name)
{
    const GPtrArray *accounts = ledger_accounts(inquiry->negotiation->ledger);
    Suggestion suggestion = {.typed = name};
    for (guint i = 0; i < accounts->len; i++) {
        const char *known = ((const Account *)accounts->pdata[i])->name;
        /* A short name, or one without its group, is far from the full name by spelling. */
        const char *at = strchrnul(known, '@'), *dot = memrchr(known, '.', at - known);
        const char *user = dot != NULL ? dot + 1 : known;
        size_t length = strcspn(name, "@");
        if ((size_t)(at - user) == length && strncmp(user, name, length) == 0)
            return suggestion_hint(&(Suggestion){.nearest = known});
        suggestion_offer(&suggestion, known);
    }
    return suggestion_hint(&suggestion);
}
