/* Concurrency limits: pool-wide counts of licences and the like, which jobs name in ConcurrencyLimits.
 *
 * The pool keeps the lists that have been parsed, and the limits that they name, until there are many more
 * than its slots and jobs could have. What is used of each limit is counted afresh in each cycle. */
#include "negotiator/pool/tallies.h"
#include "negotiator/rules/alike-jobs.h"
#include "negotiator/rules/support.h"

#include <math.h>
#include <string.h>

#define OWN_SUFFIX "_limit"
#define DEFAULT_KNOB "concurrency_limit_default"

/* Other knobs end in _LIMIT too, so one that is no number is a fault only for the jobs that name it. */
typedef struct {
    double size;
    char *fault;
} LimitSetting;

typedef struct {
    const char *name;
    const LimitSetting *setting; /* NULL if unbounded */
    double used;
    bool is_counted; /* in this cycle */
} ConcurrencyLimit;

typedef struct {
    ConcurrencyLimit *limit;
    double count;
} LimitNeed;

/* An autocluster has one or the other. */
typedef struct {
    const GArray *needs; /* on any slot */
    AlikeClass *by_slot;
} JobNeeds;

typedef struct {
    GHashTable *limits; /* name -> ConcurrencyLimit */
    GHashTable *lists;  /* text -> GArray of LimitNeed */
} ParsedLists;

typedef struct {
    const RuleContext *context;
    GHashTable *settings; /* lower-case knob -> LimitSetting */
    const ParsedLists *parsed;
    GPtrArray *counted; /* the limits that this cycle has added to */
    JobNeeds *by_autocluster;
    AlikeJobs *alike;
    GPtrArray *recorded; /* the needs of each match */
} Concurrency;

static void setting_free(void *data)
{
    LimitSetting *setting = data;
    g_free(setting->fault);
    g_free(setting);
}

static bool configure(const Config *config, MatchPolicy *match, void **settings, GError **error)
{
    g_autoptr(GHashTable) table = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, setting_free);
    g_auto(GStrv) names = config_names(config);
    for (char **name = names; *name != NULL; name++) {
        g_autofree char *knob = g_ascii_strdown(*name, -1);
        bool is_default = g_str_has_prefix(knob, DEFAULT_KNOB);
        if (!is_default && !g_str_has_suffix(knob, OWN_SUFFIX))
            continue;
        LimitSetting setting = {.size = NAN};
        g_autoptr(GError) fault = NULL;
        if (!config_get_number(config, *name, &setting.size, is_default ? error : &fault) && is_default)
            return false;
        if (fault != NULL)
            setting = (LimitSetting){.fault = g_strdup(fault->message)};
        if (!isnan(setting.size))
            g_hash_table_insert(table, g_steal_pointer(&knob), g_memdup2(&setting, sizeof setting));
    }
    if (g_hash_table_size(table) > 0) {
        g_ptr_array_add(match->job_exprs, (void *)expr_parse_trusted("MY.ConcurrencyLimits"));
        *settings = g_steal_pointer(&table);
    }
    return true;
}

static const LimitSetting *find_setting(GHashTable *settings, const char *name)
{
    g_autofree char *own = g_strconcat(name, OWN_SUFFIX, NULL);
    const LimitSetting *setting = g_hash_table_lookup(settings, own);
    const char *dot = strrchr(name, '.');
    if (setting == NULL && dot != NULL) {
        g_autofree char *of_prefix = g_strdup_printf(DEFAULT_KNOB "_%.*s", (int)(dot - name), name);
        setting = g_hash_table_lookup(settings, of_prefix);
    }
    return setting != NULL ? setting : g_hash_table_lookup(settings, DEFAULT_KNOB);
}

static ConcurrencyLimit *find_limit(Concurrency *state, const char *name)
{
    ConcurrencyLimit *limit = g_hash_table_lookup(state->parsed->limits, name);
    if (limit == NULL) {
        char *key = g_strdup(name);
        limit = g_new(ConcurrencyLimit, 1);
        *limit = (ConcurrencyLimit){.name = key, .setting = find_setting(state->settings, name)};
        g_hash_table_insert(state->parsed->limits, key, limit);
    }
    return limit;
}

static void add_need(GArray *needs, LimitNeed need)
{
    for (guint i = 0; i < needs->len; i++) {
        if (g_array_index(needs, LimitNeed, i).limit == need.limit) {
            g_array_index(needs, LimitNeed, i).count += need.count;
            return;
        }
    }
    g_array_append_val(needs, need);
}

/* Leaves out the names that have no bound. */
static const GArray *parse_needs(Concurrency *state, Value list)
{
    const char *text = list.type == VALUE_STRING ? list.string : "";
    GArray *needs = g_hash_table_lookup(state->parsed->lists, text);
    if (needs != NULL)
        return needs;
    needs = g_array_new(FALSE, FALSE, sizeof(LimitNeed));
    g_hash_table_insert(state->parsed->lists, g_strdup(text), needs);
    g_autofree char *lower = g_ascii_strdown(text, -1);
    static const char separators[] = ", \t\r\n";
    for (const char *at = lower; *(at += strspn(at, separators)) != '\0';) {
        size_t length = strcspn(at, ":, \t\r\n");
        g_autofree char *name = g_strndup(at, length);
        at += length + strspn(at + length, " \t");
        double count = 1;
        if (*at == ':') {
            char *end;
            count = g_ascii_strtod(at + 1, &end);
            at = end + strcspn(end, separators);
        }
        ConcurrencyLimit *limit = find_limit(state, name);
        if (limit->setting != NULL)
            add_need(needs, (LimitNeed){limit, count > 0 && isfinite(count) ? count : 1});
    }
    return needs;
}

static const GArray *evaluate_needs(Concurrency *state, const Ad *holder, const Scope *slot)
{
    Evaluator *evaluator = state->context->evaluator;
    const Scope scope = {.ad = holder};
    return parse_needs(state, evaluate_attribute(evaluator, NAME("ConcurrencyLimits"), &scope, slot));
}

static void add_use(const Concurrency *state, const GArray *needs, int sign)
{
    for (guint i = 0; i < needs->len; i++) {
        const LimitNeed *need = &g_array_index(needs, LimitNeed, i);
        if (!need->limit->is_counted)
            g_ptr_array_add(state->counted, need->limit);
        need->limit->is_counted = true;
        need->limit->used += sign * need->count;
    }
}

static void forget_use(void *data)
{
    ConcurrencyLimit *limit = data;
    limit->is_counted = false;
    limit->used = 0;
}

static void parsed_free(void *data)
{
    ParsedLists *parsed = data;
    g_hash_table_unref(parsed->limits);
    g_hash_table_unref(parsed->lists);
    g_free(parsed);
}

static const ParsedLists *parsed_lists(const RuleContext *context)
{
    Pool *pool = context->pool;
    const ParsedLists *kept = pool_kept(pool, KEPT_LIMITS);
    size_t most = 2 * ((size_t)pool_slots(pool)->len + pool_autocluster_limit(pool));
    if (kept != NULL && g_hash_table_size(kept->lists) <= most && rules_may_keep(context))
        return kept;
    ParsedLists none = {
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
        g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)g_array_unref)};
    return pool_keep(pool, KEPT_LIMITS, g_memdup2(&none, sizeof none), parsed_free);
}

static void *begin(const RuleContext *context, const void *settings, G_GNUC_UNUSED const GPtrArray *notes)
{
    if (settings == NULL)
        return NULL;
    const Expr *limits = context_own(context, (void *)expr_new_reference(NAME("ConcurrencyLimits")),
                                     (GDestroyNotify)expr_unref);
    Concurrency *state = context_new0(context, Concurrency, 1);
    *state = (Concurrency){
        .context = context,
        .settings = (GHashTable *)settings,
        .parsed = parsed_lists(context),
        .counted = context_list(context, forget_use),
        .by_autocluster = context_new0(context, JobNeeds, pool_autocluster_limit(context->pool)),
        .alike = alike_jobs_new(context, NULL, limits),
        .recorded = context_list(context, NULL),
    };
    const GPtrArray *holders = pool_limit_holders(context->pool);
    for (guint i = 0; i < holders->len; i++) {
        const Slot *slot = holders->pdata[i];
        if (slot->occupant != NULL)
            add_use(state, evaluate_needs(state, slot->ad, NULL), 1);
        Value pending = evaluate_attribute(context->evaluator, NAME("PreemptingConcurrencyLimits"),
                                           &(Scope){.ad = slot->ad}, NULL);
        if (pending.type == VALUE_STRING)
            add_use(state, parse_needs(state, pending), 1);
    }
    return state;
}

/* Stands in for the slot, to learn whether an expression reads it. */
typedef struct {
    Scope scope;
    bool read;
} Probe;

static void notice_lookup(const Scope *scope, G_GNUC_UNUSED const Name *name, void *data)
{
    Probe *probe = data;
    probe->read |= scope == &probe->scope;
}

static Concern concern(void *data, const Job *job)
{
    Concurrency *state = data;
    if (ad_lookup(job->ad, NAME("ConcurrencyLimits")) == NULL)
        return CONCERN_NONE;
    Probe probe = {0};
    evaluator_observe(state->context->evaluator, notice_lookup, &probe);
    const GArray *needs = evaluate_needs(state, job->ad, &probe.scope);
    evaluator_observe(state->context->evaluator, NULL, NULL);
    if (probe.read) {
        state->by_autocluster[job->autocluster->index].by_slot = alike_jobs_class(state->alike, job);
        return CONCERN_OFFER | CONCERN_RECORD;
    }
    state->by_autocluster[job->autocluster->index].needs = needs;
    return needs->len > 0 ? CONCERN_JOB | CONCERN_RECORD : CONCERN_NONE;
}

static const GArray *needs_on(Concurrency *state, const Job *job, const Slot *slot)
{
    const GArray *needs = state->by_autocluster[job->autocluster->index].needs;
    if (needs != NULL)
        return needs;
    const Scope scope = matcher_slot_scope(state->context->matcher, slot);
    needs = evaluate_needs(state, job->ad, &scope);
    evaluator_reset(state->context->evaluator);
    return needs;
}

static bool has_room(const GArray *needs, Obstacle *why)
{
    for (guint i = 0; i < needs->len; i++) {
        const LimitNeed *need = &g_array_index(needs, LimitNeed, i);
        const ConcurrencyLimit *limit = need->limit;
        if (limit->used + need->count <= limit->setting->size + TOLERANCE)
            continue;
        if (why != NULL)
            *why = (Obstacle){.subject = limit->name,
                              .used = limit->used,
                              .limit = limit->setting->size,
                              .needed = need->count,
                              .text = limit->setting->fault};
        return false;
    }
    return true;
}

static bool admit_job(void *data, const Job *job, Obstacle *why)
{
    const Concurrency *state = data;
    return has_room(state->by_autocluster[job->autocluster->index].needs, why);
}

static Admission admit_offer(void *data, const Job *job, Offer *offer, Obstacle *why)
{
    Concurrency *state = data;
    if (has_room(needs_on(state, job, offer->slot), why))
        return ADMIT_YES;
    alike_jobs_bar(state->alike, state->by_autocluster[job->autocluster->index].by_slot, offer);
    return ADMIT_NEVER;
}

static void add_bars(void *data, Request *request)
{
    const Concurrency *state = data;
    request_add_bar(request, &state->by_autocluster[request->job->autocluster->index].by_slot->bar);
}

static void record(void *data, Match *match)
{
    Concurrency *state = data;
    const GArray *needs = needs_on(state, match->job, match->slot);
    add_use(state, needs, 1);
    g_ptr_array_add(state->recorded, (void *)needs);
}

static void take_back(void *data, G_GNUC_UNUSED const Match *match)
{
    Concurrency *state = data;
    g_assert(state->recorded->len > 0);
    add_use(state, g_ptr_array_steal_index(state->recorded, state->recorded->len - 1), -1);
}

const Rule rule_concurrency = {
    .name = "concurrency-limit",
    .configure = configure,
    .free_settings = (GDestroyNotify)g_hash_table_unref,
    .begin = begin,
    .concern = concern,
    .admit_job = admit_job,
    .admit_offer = admit_offer,
    .add_bars = add_bars,
    .record = record,
    .take_back = take_back,
};
