/* The ledger as ads: HTCondor's Accounting ads, and the notes of rules. */
#include "negotiator/accountant/leases.h"
#include "negotiator/accountant/ledger-private.h"
#include "negotiator/result/result-ads.h"

#include <math.h>
#include <string.h>

#define NOTE_TYPE "RuleNote"
#define PRIOR_IS_DEFAULT "PriorityFactorPreLeaseIsDefault"

AdBuilder *ledger_note_new(const char *rule, const char *name)
{
    AdBuilder *builder = ad_builder_new(NULL);
    ad_builder_set_string(builder, NAME("MyType"), NOTE_TYPE);
    ad_builder_set_string(builder, NAME("Rule"), rule);
    ad_builder_set_string(builder, NAME("Name"), name);
    return builder;
}

/* Leaves *figure alone if the attribute is absent. */
static bool read_figure(Evaluator *evaluator, const Ad *ad, const Name *name, bool positive, double *figure,
                        GError **error)
{
    if (ad_lookup(ad, name) == NULL)
        return true;
    *figure = ad_number(evaluator, ad, name, NAN);
    if (isfinite(*figure) && (!positive || *figure > 0))
        return true;
    g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_INVALID, "%s must be a %s number", name->text,
                positive ? "finite, positive" : "finite");
    return false;
}

static bool read_priority(Evaluator *evaluator, const Ad *ad, Account *account, GError **error)
{
    double factor = 0, priority = 0;
    if (!read_figure(evaluator, ad, NAME("PriorityFactor"), false, &factor, error) ||
        !read_figure(evaluator, ad, NAME("Priority"), !account->is_group, &priority, error) ||
        !read_figure(evaluator, ad, NAME("RealPriority"), true, &account->real_priority, error))
        return false;
    /* HTCondor gives 0 for an account that has no factor. */
    if (factor > 0) {
        account->factor = factor;
        account->factor_is_set = !ad_boolean(evaluator, ad, NAME("PriorityFactorIsDefault"), false);
    }
    account->priority = account->real_priority * account->factor;
    if (priority > 0 && priority != account->priority) {
        account->priority = priority;
        account->real_priority = priority / account->factor;
    }
    if (isnormal(account->priority) && isnormal(account->real_priority))
        return true;
    g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_INVALID, "the priority is out of range");
    return false;
}

static double amount(Evaluator *evaluator, const Ad *ad, const Name *name)
{
    double number = ad_number(evaluator, ad, name, 0);
    return isfinite(number) && number > 0 ? MIN(number, 0x1p62) : 0;
}

typedef struct {
    const Name *expiration, *prior;
} LeaseNames;

static LeaseNames lease_names(LeaseKind kind)
{
    static LeaseNames names[LEASE_KINDS];
    static gsize known;
    if (g_once_init_enter(&known)) {
        for (LeaseKind each = 0; each < LEASE_KINDS; each++)
            names[each] = (LeaseNames){name_permanent(lease_terms[each].expiration),
                                       name_permanent(lease_terms[each].prior)};
        g_once_init_leave(&known, 1);
    }
    return names[kind];
}

static bool read_leases(Evaluator *evaluator, const Ad *ad, Account *account, GError **error)
{
    for (LeaseKind kind = 0; kind < LEASE_KINDS; kind++) {
        LeaseNames names = lease_names(kind);
        if (ad_lookup(ad, names.expiration) == NULL)
            continue;
        Lease *lease = &account->leases[kind];
        double expiration = 0;
        lease->prior = kind == LEASE_FACTOR ? account->factor : kind == LEASE_CEILING ? -1 : 0;
        if (!read_figure(evaluator, ad, names.expiration, false, &expiration, error) ||
            !read_figure(evaluator, ad, names.prior, kind == LEASE_FACTOR, &lease->prior, error))
            return false;
        lease->expiration = (int64_t)amount(evaluator, ad, names.expiration);
        lease->prior_is_default = kind == LEASE_FACTOR && ad_boolean(evaluator, ad, NAME(PRIOR_IS_DEFAULT),
                                                                     ad_lookup(ad, names.prior) == NULL);
        lease->ever_given = true;
    }
    return true;
}

static bool read_account(Evaluator *evaluator, const Policy *policy, const Ad *ad, Account *account,
                         GError **error)
{
    const char *name = ad_string(evaluator, ad, NAME("Name"), "");
    if (*name == '\0') {
        g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_INVALID,
                    "an accounting ad needs a Name, in double quotes, such as Name = \"ana@example.org\"");
        return false;
    }
    const Group *group = group_tree_find(policy->groups, name);
    bool is_group = ad_boolean(evaluator, ad, NAME("IsAccountingGroup"), group != NULL);
    *account = account_blank(policy, is_group && group != NULL ? group->name : name, is_group);
    if (!read_priority(evaluator, ad, account, error) ||
        !read_figure(evaluator, ad, NAME("Ceiling"), false, &account->ceiling, error) ||
        !read_figure(evaluator, ad, NAME("Floor"), false, &account->floor, error) ||
        !read_leases(evaluator, ad, account, error)) {
        g_prefix_error(error, "the account of %s: ", name);
        return false;
    }
    account->weight_in_use = amount(evaluator, ad, NAME("WeightedResourcesUsed"));
    account->slots_in_use = (int64_t)amount(evaluator, ad, NAME("ResourcesUsed"));
    account->surcharge = amount(evaluator, ad, NAME("Surcharge"));
    account->weighted_seconds = amount(evaluator, ad, NAME("WeightedAccumulatedUsage"));
    account->slot_seconds = amount(evaluator, ad, NAME("AccumulatedUsage"));
    account->first_usage = (int64_t)amount(evaluator, ad, NAME("BeginUsageTime"));
    account->last_usage = (int64_t)amount(evaluator, ad, NAME("LastUsageTime"));
    account->updated = (int64_t)amount(evaluator, ad, NAME("LastUpdate"));
    account->source = ad;
    return true;
}

/* Name1, Priority1, Name2 and so on, as an ad for each number. */
static GPtrArray *split_numbered(const Ad *ad)
{
    g_autoptr(GPtrArray) builders = g_ptr_array_new();
    size_t most = ad_size(ad);
    AdIter iter = {.ad = ad};
    const Name *name;
    const Expr *expr;
    while (ad_iter_next(&iter, &name, &expr)) {
        size_t stem = name->length;
        while (stem > 0 && g_ascii_isdigit(name->text[stem - 1]))
            stem--;
        guint64 number = g_ascii_strtoull(name->text + stem, NULL, 10);
        if (number == 0 || number > most)
            continue;
        if (builders->len < number)
            g_ptr_array_set_size(builders, (int)number);
        if (builders->pdata[number - 1] == NULL)
            builders->pdata[number - 1] = ad_builder_new(NULL);
        const Name *plain = name_intern(name->text, stem);
        ad_builder_take(builders->pdata[number - 1], plain, expr_ref(expr));
        name_unref(plain);
    }
    GPtrArray *ads = ad_array_new();
    const Expr *updated = ad_lookup(ad, NAME("LastUpdate"));
    for (guint i = 0; i < builders->len; i++) {
        if (builders->pdata[i] == NULL)
            continue;
        if (updated != NULL)
            ad_builder_take(builders->pdata[i], NAME("LastUpdate"), expr_ref(updated));
        ad_builder_set(builders->pdata[i], NAME("SubmittorId"), value_integer(i + 1));
        g_ptr_array_add(ads, (void *)ad_builder_end(builders->pdata[i]));
    }
    return ads;
}

static bool put_accounts(Ledger *ledger, const Policy *policy, Evaluator *evaluator, const Ad *const *ads,
                         size_t count, GError **error)
{
    g_autofree Account *accounts = g_new(Account, count);
    for (size_t i = 0; i < count; i++)
        if (!read_account(evaluator, policy, ads[i], &accounts[i], error))
            return false;
    for (size_t i = 0; i < count; i++)
        ledger_store(ledger, &accounts[i]);
    return true;
}

static bool put_ad(Ledger *ledger, const Policy *policy, Evaluator *evaluator, const Ad *ad, GError **error)
{
    evaluator_reset(evaluator);
    if (g_str_equal(ad_string(evaluator, ad, NAME("MyType"), ""), NOTE_TYPE)) {
        ledger_add_note(ledger, ad_string(evaluator, ad, NAME("Rule"), ""), ad);
        return true;
    }
    if (ad_lookup(ad, NAME("NumSubmittors")) == NULL && ad_lookup(ad, NAME("Name1")) == NULL)
        return put_accounts(ledger, policy, evaluator, &ad, 1, error);
    g_autoptr(GPtrArray) ads = split_numbered(ad);
    return put_accounts(ledger, policy, evaluator, (const Ad *const *)ads->pdata, ads->len, error);
}

bool ledger_put_ad(Ledger *ledger, const Policy *policy, const Ad *ad, GError **error)
{
    g_autoptr(Evaluator) evaluator = evaluator_new(0);
    return put_ad(ledger, policy, evaluator, ad, error);
}

Ledger *ledger_from_ads(const GPtrArray *ads, const Policy *policy, GError **error)
{
    g_autoptr(Ledger) ledger = ledger_new();
    g_autoptr(Evaluator) evaluator = evaluator_new(0);
    for (guint i = 0; ads != NULL && i < ads->len; i++)
        if (!put_ad(ledger, policy, evaluator, ads->pdata[i], error))
            return NULL;
    return g_steal_pointer(&ledger);
}

static void set_real(AdBuilder *builder, const Name *name, double number)
{
    ad_builder_set(builder, name, value_real(number));
}

static void set_or_remove(AdBuilder *builder, const Name *name, bool wanted, Value value)
{
    if (wanted)
        ad_builder_set(builder, name, value);
    else
        ad_builder_remove(builder, name);
}

static void describe_leases(AdBuilder *builder, const Account *account)
{
    for (LeaseKind kind = 0; kind < LEASE_KINDS; kind++) {
        const Lease *lease = &account->leases[kind];
        if (!lease->ever_given)
            continue;
        ad_builder_set(builder, lease_names(kind).expiration, value_integer(lease->expiration));
        ad_builder_set(builder, lease_names(kind).prior,
                       kind == LEASE_FACTOR ? value_real(lease->prior) : quantity_value(lease->prior));
        if (kind == LEASE_FACTOR)
            set_or_remove(builder, NAME(PRIOR_IS_DEFAULT), lease->prior_is_default, value_boolean(true));
    }
}

static AdBuilder *describe_account(const Account *account)
{
    AdBuilder *builder = ad_builder_new(account->source);
    ad_builder_set_string(builder, NAME("MyType"), "Accounting");
    ad_builder_set_string(builder, NAME("Name"), account->name);
    ad_builder_set(builder, NAME("IsAccountingGroup"), value_boolean(account->is_group));
    set_real(builder, NAME("Priority"), account->priority);
    set_real(builder, NAME("RealPriority"), account->real_priority);
    set_real(builder, NAME("PriorityFactor"), account->factor);
    set_or_remove(builder, NAME("PriorityFactorIsDefault"), !account->factor_is_set, value_boolean(true));
    ad_builder_set(builder, NAME("Ceiling"), quantity_value(account->ceiling));
    ad_builder_set(builder, NAME("Floor"), quantity_value(account->floor));
    describe_leases(builder, account);
    set_real(builder, NAME("WeightedResourcesUsed"), account->weight_in_use);
    ad_builder_set(builder, NAME("ResourcesUsed"), value_integer(account->slots_in_use));
    set_or_remove(builder, NAME("Surcharge"), account->surcharge != 0, value_real(account->surcharge));
    set_real(builder, NAME("WeightedAccumulatedUsage"), account->weighted_seconds);
    set_real(builder, NAME("AccumulatedUsage"), account->slot_seconds);
    ad_builder_set(builder, NAME("BeginUsageTime"), value_integer(account->first_usage));
    ad_builder_set(builder, NAME("LastUsageTime"), value_integer(account->last_usage));
    set_or_remove(builder, NAME("LastUpdate"), account->updated != 0, value_integer(account->updated));
    return builder;
}

const Ad *account_to_ad(const Account *account)
{
    return ad_builder_end(describe_account(account));
}

static int compare_accounts(const void *left, const void *right)
{
    return strcmp((*(const Account *const *)left)->name, (*(const Account *const *)right)->name);
}

static GPtrArray *accounts_by_name(const Ledger *ledger)
{
    GPtrArray *sorted = g_ptr_array_sized_new(ledger->accounts->len);
    g_ptr_array_extend(sorted, ledger->accounts, NULL, NULL);
    g_ptr_array_sort(sorted, compare_accounts);
    return sorted;
}

GPtrArray *ledger_to_ads(const Ledger *ledger)
{
    GPtrArray *ads = ad_array_new();
    g_autoptr(GPtrArray) accounts = accounts_by_name(ledger);
    for (guint i = 0; i < accounts->len; i++)
        g_ptr_array_add(ads, (void *)account_to_ad(accounts->pdata[i]));
    g_autoptr(GList) rules = g_list_sort(g_hash_table_get_keys(ledger->notes), (GCompareFunc)strcmp);
    for (const GList *rule = rules; rule != NULL; rule = rule->next) {
        const GPtrArray *notes = ledger_notes(ledger, rule->data);
        for (guint i = 0; i < notes->len; i++)
            g_ptr_array_add(ads, (void *)ad_ref(notes->pdata[i]));
    }
    return ads;
}

static void set_fields(AdBuilder *builder, RecordFields fields)
{
    for (const RecordField *field = fields.items; field < fields.items + MAX_RECORD_FIELDS; field++)
        if (field->accounting != NULL)
            ad_builder_set(builder, field->accounting, field->value);
}

static void add_group_ads(GPtrArray *ads, const Ledger *ledger, const Policy *policy,
                          const CycleResult *result)
{
    const GroupTree *tree = policy->groups;
    g_autofree double *subtree_use = g_new0(double, tree->count);
    for (uint32_t i = 0; i < tree->count; i++) {
        const Account *account = ledger_find(ledger, tree->groups[i].name);
        for (const Group *group = &tree->groups[i]; account != NULL && group != NULL; group = group->parent)
            subtree_use[group->index] += account->weight_in_use;
    }
    for (const Group *group = tree->groups; group < tree->groups + tree->count; group++) {
        const Account *account = ledger_find(ledger, group->name);
        Account blank = account_blank(policy, group->name, true);
        AdBuilder *builder = describe_account(account != NULL ? account : &blank);
        const Group *above = group->parent != NULL ? group->parent : group;
        ad_builder_set_string(builder, NAME("AccountingGroup"), above->name);
        if (result != NULL)
            set_fields(builder, group_fields(&result->groups[group->index]));
        if (result != NULL || ad_builder_lookup(builder, NAME("HierWeightedResourcesUsed")) == NULL)
            set_real(builder, NAME("HierWeightedResourcesUsed"), subtree_use[group->index]);
        g_ptr_array_add(ads, (void *)ad_builder_end(builder));
    }
}

GPtrArray *accounting_ads(const Ledger *ledger, const Policy *policy, const CycleResult *result)
{
    GPtrArray *ads = ad_array_new();
    add_group_ads(ads, ledger, policy, result);

    g_autoptr(Ledger) all = ledger_copy(ledger);
    g_autoptr(GHashTable) records = g_hash_table_new(g_str_hash, g_str_equal);
    for (uint32_t i = 0; result != NULL && i < result->submitter_count; i++) {
        SubmitterRecord *record = &result->submitters[i];
        g_hash_table_insert(records, (char *)record->name, record);
        if (ledger_find(all, record->name) == NULL) {
            Account newcomer = account_blank(policy, record->name, false);
            ledger_store(all, &newcomer);
        }
    }
    g_autoptr(GPtrArray) accounts = accounts_by_name(all);
    for (guint i = 0; i < accounts->len; i++) {
        const Account *account = accounts->pdata[i];
        /* A group that the policy does not know is shown only as it was read. */
        if (account->is_group && (result != NULL || group_tree_find(policy->groups, account->name) != NULL))
            continue;
        AdBuilder *builder = describe_account(account);
        SubmitterRecord inactive = {.name = account->name,
                                    .group = group_of_submitter(policy->groups, account->name)};
        if (result != NULL || ad_builder_lookup(builder, NAME("AccountingGroup")) == NULL)
            ad_builder_set_string(builder, NAME("AccountingGroup"), inactive.group->name);
        if (result != NULL)
            set_fields(builder, submitter_fields(g_hash_table_lookup(records, account->name) ?: &inactive));
        g_ptr_array_add(ads, (void *)ad_builder_end(builder));
    }
    return ads;
}
