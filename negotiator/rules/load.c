/* Load adjustment: a slot's AdjustedLoadAvg is its LoadAvg, plus the load that recent starts are expected to
 * add and that the machine has yet to measure. Requirements and ranks do the rest. */
#include "config/range.h"
#include "negotiator/rules/support.h"
#include "negotiator/rules/windows.h"

#include <math.h>

/* While jobs wait, cycles follow the fading load in this many steps. */
enum {
    DECAY_STEPS = 30
};

typedef struct {
    const Expr *adjustment; /* NULL if the rule is off */
    double decay_time;
} LoadSettings;

typedef struct {
    const RuleContext *context;
    const Expr *adjustment;
    Windows *windows; /* by slot name */
    GArray *earlier;  /* of double: for each match, what its slot's window had been added before it */
} Load;

static void free_settings(void *data)
{
    expr_unref(((LoadSettings *)data)->adjustment);
    g_free(data);
}

static bool configure(const Config *config, MatchPolicy *match, void **data, GError **error)
{
    LoadSettings settings = {0};
    if (!config_get_at_least(config, "LOAD_ADJUSTMENT_DECAY_TIME", 0, &settings.decay_time, error) ||
        !config_get_expr(config, "JOB_LOAD_ADJUSTMENT", &settings.adjustment, error))
        return false;
    settings.decay_time = fmin(ceil(settings.decay_time), INT32_MAX);
    if (settings.adjustment != NULL) {
        g_ptr_array_add(match->job_exprs, (void *)expr_ref(settings.adjustment));
        g_ptr_array_add(match->slot_variables, (void *)name_ref(NAME("AdjustedLoadAvg")));
    }
    *data = g_memdup2(&settings, sizeof settings);
    return true;
}

static double pending_load(const Windows *windows, const Window *window)
{
    double load = window->added;
    for (size_t i = 0; i < window->entry_count; i++) {
        const WindowEntry *entry = &window->entries[i];
        load += entry->amount * (1 - (double)(windows->now - entry->time) / (double)windows->length);
    }
    return load;
}

static void set_load(const Load *load, const Slot *slot, double pending)
{
    Evaluator *evaluator = load->context->evaluator;
    double measured = ad_number(evaluator, slot->ad, NAME("LoadAvg"), 0);
    matcher_set(load->context->matcher, slot, NAME("AdjustedLoadAvg"), value_real(measured + pending));
}

/* On the slots that have had starts: with what those add, or without. */
static void set_recent_loads(const Load *load, bool adjusted)
{
    for (guint i = 0; i < load->windows->all->len; i++) {
        const Window *window = load->windows->all->pdata[i];
        const Slot *slot = pool_find_slot(load->context->pool, window->key);
        if (slot != NULL && matcher_is_candidate(load->context->matcher, slot))
            set_load(load, slot, adjusted ? pending_load(load->windows, window) : 0);
    }
}

static void *begin(const RuleContext *context, const void *data, const GPtrArray *notes)
{
    const LoadSettings *settings = data;
    if (settings->adjustment == NULL)
        return NULL;
    Load *load = context_new0(context, Load, 1);
    *load = (Load){context, settings->adjustment, NULL, context_array(context, sizeof(double))};
    load->windows =
        windows_new(context, rule_load.name, "JOB_LOAD_ADJUSTMENT", (int64_t)settings->decay_time, notes);

    const GPtrArray *slots = pool_slots(context->pool);
    if (ad_index_count(pool_slot_index(context->pool), NAME("AdjustedLoadAvg")) < slots->len)
        for (guint i = 0; i < slots->len; i++)
            if (matcher_is_candidate(context->matcher, slots->pdata[i]))
                set_load(load, slots->pdata[i], 0);
    set_recent_loads(load, true);
    return load;
}

static Concern concern(G_GNUC_UNUSED void *state, G_GNUC_UNUSED const Job *job)
{
    return CONCERN_RECORD;
}

static void record(void *data, Match *match)
{
    Load *load = data;
    Window *window = windows_get(load->windows, match->slot->name);
    g_array_append_val(load->earlier, window->added);
    Scope job = {.ad = match->job->ad}, slot = {.ad = match->slot->ad};
    double amount = 0;
    value_to_number(evaluate(load->context->evaluator, load->adjustment, &job, &slot), &amount);
    if (amount > 0 && isfinite(amount)) {
        window->added += amount;
        set_load(load, match->slot, pending_load(load->windows, window));
    }
}

static void take_back(void *data, const Match *match)
{
    Load *load = data;
    g_assert(load->earlier->len > 0);
    guint last = load->earlier->len - 1;
    windows_get(load->windows, match->slot->name)->added = g_array_index(load->earlier, double, last);
    g_array_set_size(load->earlier, last);
}

static void explain_no_slot(void *data, Wait *waits, uint32_t count)
{
    const Load *load = data;
    const RuleContext *context = load->context;
    if (load->windows->all->len == 0 || count == 0)
        return;
    g_autofree const Slot **would_fit = g_new0(const Slot *, count);
    size_t mark = matcher_mark(context->matcher);
    set_recent_loads(load, false);
    for (uint32_t i = 0; i < count; i++) {
        Offer offer;
        if (waits[i].obstacle.reason == WAIT_NO_SLOT &&
            cycle_best_offer(context->cycle, waits[i].jobs[0], &offer))
            would_fit[i] = offer.slot;
    }
    matcher_rollback(context->matcher, mark);
    for (uint32_t i = 0; i < count; i++) {
        const Slot *slot = would_fit[i];
        Offer regardless;
        if (slot == NULL || cycle_best_offer(context->cycle, waits[i].jobs[0], &regardless))
            continue;
        double measured = ad_number(context->evaluator, slot->ad, NAME("LoadAvg"), 0);
        double adjusted = measured + pending_load(load->windows, windows_get(load->windows, slot->name));
        Obstacle why;
        obstacle_fill(&why, slot->name, adjusted, measured, 0,
                      "%s would fit at its LoadAvg of %.3g, but recent starts make its AdjustedLoadAvg %.3g",
                      slot->name, measured, adjusted);
        cycle_blame(context->cycle, &rule_load, &waits[i], &why);
    }
}

static bool jobs_wait(const RuleContext *context)
{
    const GPtrArray *submitters = pool_submitters(context->pool);
    for (guint i = 0; i < submitters->len; i++) {
        const SubmitterRecord *submitter = cycle_submitter(context->cycle, submitters->pdata[i]);
        if (submitter->matched < submitter->idle)
            return true;
    }
    return false;
}

static int64_t finish(void *data, GPtrArray *notes)
{
    const Load *load = data;
    windows_save(load->windows, notes);
    if (notes->len == 0 || !jobs_wait(load->context))
        return 0;
    return load->context->now + MAX(1, load->windows->length / DECAY_STEPS);
}

const Rule rule_load = {
    .name = "load-adjustment",
    .configure = configure,
    .free_settings = free_settings,
    .begin = begin,
    .concern = concern,
    .record = record,
    .take_back = take_back,
    .explain_no_slot = explain_no_slot,
    .finish = finish,
};
