/* Start-rate limits: no more than COUNT of the jobs that meet a constraint start in any WINDOW seconds.
 *
 * A limit counts starts in a window (see windows.h) for each value of its PER. What alike jobs
 * settle whatever the slot is worked out once, so only a limit that reads the slot is evaluated for each
 * offer, and only while one of its windows is full. `starts` logs what each match added, for take_back(). */
#include "config/macros.h"
#include "config/range.h"
#include "negotiator/rules/alike-jobs.h"
#include "negotiator/rules/set-aside.h"
#include "negotiator/rules/support.h"
#include "negotiator/rules/windows.h"

#include <inttypes.h>
#include <math.h>

typedef struct {
    char *name, *title;
    double count, window;
    const Expr *constraint, *per; /* either may be NULL */
} StartLimit;

typedef struct {
    const StartLimit *limit;
    Windows *windows;
    AlikeJobs *alike; /* each class has a LimitScope; NULL if the limit is set aside */
    uint32_t full; /* how many of its windows are; while none is, nothing is evaluated until a job starts */
    Window **by_slot; /* where PER reads the slot alone; made when needed */
} LimitState;

/* What alike jobs settle of a limit, whatever the slot. */
typedef struct {
    bool applies;    /* the constraint holds, or may */
    bool tests_slot; /* it reads the slot */
    Window *window;  /* NULL if PER does */
} LimitScope;

typedef struct {
    LimitState *active;
    Window *window;
    const Job *job;
    const Slot *slot;
} CountedStart;

typedef struct {
    const RuleContext *context;
    LimitState *active;
    uint32_t active_count;
    AlikeClass **classes; /* by autocluster, then limit */
    GArray *starts;
    GString *scratch;
    const Ad *blank;
} StartLimits;

static void limit_free(void *data)
{
    StartLimit *limit = data;
    g_free(limit->name);
    g_free(limit->title);
    expr_unref(limit->constraint);
    expr_unref(limit->per);
    g_free(limit);
}

static bool read_limit(const Config *config, StartLimit *limit, GError **error)
{
    g_autofree char *count = g_strconcat(limit->title, "_COUNT", NULL);
    g_autofree char *window = g_strconcat(limit->title, "_WINDOW", NULL);
    g_autofree char *constraint = g_strconcat(limit->title, "_CONSTRAINT", NULL);
    g_autofree char *per = g_strconcat(limit->title, "_PER", NULL);
    limit->count = -1;
    if (!config_get_at_least(config, count, 0, &limit->count, error) ||
        !config_get_at_least(config, window, 0, &limit->window, error) ||
        !config_get_expr(config, constraint, &limit->constraint, error) ||
        !config_get_expr(config, per, &limit->per, error))
        return false;
    if (limit->count < 0) {
        g_autofree char *origin = config_origin(config, "START_LIMIT_NAMES");
        g_set_error(error, CONFIG_ERROR, CONFIG_ERROR_INVALID,
                    "%s: START_LIMIT_NAMES lists %s, but %s is not set", origin, limit->name, count);
        return false;
    }
    limit->count = floor(limit->count);
    limit->window = fmin(ceil(limit->window), INT32_MAX);
    return true;
}

static gboolean is_named(const void *limit, const void *name)
{
    return g_ascii_strcasecmp(((const StartLimit *)limit)->name, name) == 0;
}

static bool configure(const Config *config, MatchPolicy *match, void **settings, GError **error)
{
    g_auto(GStrv) names = NULL;
    if (!config_get_list(config, "START_LIMIT_NAMES", &names, error))
        return false;
    g_autoptr(GPtrArray) limits = g_ptr_array_new_with_free_func(limit_free);
    for (GStrv name = names; name != NULL && *name != NULL; name++) {
        if (g_ptr_array_find_with_equal_func(limits, *name, is_named, NULL))
            continue;
        StartLimit *limit = g_new(StartLimit, 1);
        *limit = (StartLimit){.name = g_strdup(*name), .title = g_strconcat("START_LIMIT_", *name, NULL)};
        g_ptr_array_add(limits, limit);
        if (!read_limit(config, limit, error))
            return false;
        if (limit->constraint != NULL)
            g_ptr_array_add(match->job_exprs, (void *)expr_ref(limit->constraint));
        if (limit->per != NULL)
            g_ptr_array_add(match->job_exprs, (void *)expr_ref(limit->per));
    }
    *settings = g_steal_pointer(&limits);
    return true;
}

static void *begin(const RuleContext *context, const void *settings, const GPtrArray *notes)
{
    const GPtrArray *limits = settings;
    if (limits->len == 0)
        return NULL;
    StartLimits *state = context_new0(context, StartLimits, 1);
    *state = (StartLimits){
        .context = context,
        .active = context_new0(context, LimitState, limits->len),
        .active_count = limits->len,
        .classes =
            context_new0(context, AlikeClass *, (size_t)pool_autocluster_limit(context->pool) * limits->len),
        .starts = context_array(context, sizeof(CountedStart)),
        .scratch = context_string(context),
        .blank = context_own(context, (void *)ad_builder_end(ad_builder_new(NULL)), (GDestroyNotify)ad_unref),
    };
    for (guint i = 0; i < limits->len; i++) {
        LimitState *active = &state->active[i];
        active->limit = limits->pdata[i];
        active->windows = windows_new(context, rule_start_limits.name, active->limit->title,
                                      (int64_t)active->limit->window, notes);
        if (!set_aside_knob(context, active->limit->title, active->limit->constraint) &&
            !set_aside_knob(context, active->limit->title, active->limit->per))
            active->alike = alike_jobs_new(context, active->limit->constraint, active->limit->per);
        active->full = active->limit->count == 0;
        for (guint w = 0; w < active->windows->all->len; w++)
            active->full += window_total(active->windows->all->pdata[w]) >= active->limit->count;
    }
    return state;
}

typedef struct {
    const Ad *ad;
    bool read;
} Watch;

static void note_lookup(const Scope *scope, const Name *name, void *data)
{
    Watch *watch = data;
    watch->read |= scope->ad == watch->ad && (name == NULL || name_scope(name) == SCOPE_NAME_NONE);
}

/* Also tells whether one of the two ads was read. */
static Value ask(const StartLimits *state, const Expr *expr, const Job *job, const Ad *slot, Watch *watch)
{
    Evaluator *evaluator = state->context->evaluator;
    evaluator_reset(evaluator);
    /* The answer must be the same when the job is admitted and when it is counted. */
    evaluator_seed(evaluator, 0);
    evaluator_observe(evaluator, watch != NULL ? note_lookup : NULL, watch);
    Value value = evaluate(evaluator, expr, &(Scope){.ad = job->ad}, &(Scope){.ad = slot});
    evaluator_observe(evaluator, NULL, NULL);
    return value;
}

static Window *window_by_per(const StartLimits *state, const LimitState *active, const Job *job,
                             const Ad *slot, Watch *watch)
{
    if (active->limit->per == NULL)
        return windows_get(active->windows, "");
    const char *key = value_key(ask(state, active->limit->per, job, slot, watch), state->scratch);
    return windows_get(active->windows, key != NULL ? key : "undefined");
}

static AlikeClass **class_of(const StartLimits *state, const LimitState *active, const Job *job)
{
    return &state->classes[(size_t)job->autocluster->index * state->active_count + (active - state->active)];
}

static const LimitScope *scope_of(const StartLimits *state, const LimitState *active, const Job *job)
{
    static const LimitScope none;
    return active->alike != NULL ? (*class_of(state, active, job))->record : &none;
}

static bool depends_on_slot(const LimitScope *scope)
{
    return scope->applies && (scope->tests_slot || scope->window == NULL);
}

static Window *window_by_slot(const StartLimits *state, LimitState *active, const Job *job, const Slot *slot)
{
    if (active->by_slot == NULL)
        active->by_slot = context_new0(state->context, Window *, pool_slots(state->context->pool)->len);
    if (active->by_slot[slot->index] != NULL)
        return active->by_slot[slot->index];
    Watch of_job = {.ad = job->ad};
    Window *window = window_by_per(state, active, job, slot->ad, &of_job);
    active->by_slot[slot->index] = of_job.read ? NULL : window;
    return window;
}

/* The window that this start would count in, or NULL if the limit does not apply to it. The slot may be NULL
 * if it makes no difference. */
static Window *window_for(const StartLimits *state, LimitState *active, const Job *job, const Slot *slot)
{
    const LimitScope *scope = scope_of(state, active, job);
    if (!scope->applies || slot == NULL)
        return scope->window;
    if (scope->tests_slot && !value_is_true(ask(state, active->limit->constraint, job, slot->ad, NULL)))
        return NULL;
    return scope->window ?: window_by_slot(state, active, job, slot);
}

static LimitScope *scope_new(const StartLimits *state, const LimitState *active, const Job *job)
{
    const Ad *blank = state->blank;
    LimitScope *scope = context_new0(state->context, LimitScope, 1);
    const Expr *constraint = active->limit->constraint;
    Watch by_constraint = {.ad = blank}, by_per = {.ad = blank};
    bool holds = constraint == NULL || value_is_true(ask(state, constraint, job, blank, &by_constraint));
    if (holds || by_constraint.read) {
        Window *window = window_by_per(state, active, job, blank, &by_per);
        *scope = (LimitScope){true, by_constraint.read, by_per.read ? NULL : window};
    }
    return scope;
}

static Concern concern(void *data, const Job *job)
{
    const StartLimits *state = data;
    unsigned wanted = CONCERN_SPARE;
    for (const LimitState *active = state->active; active < state->active + state->active_count; active++) {
        if (active->alike == NULL)
            continue;
        AlikeClass **known = class_of(state, active, job);
        AlikeClass *of_job = *known = *known ?: alike_jobs_class(active->alike, job);
        if (of_job->record == NULL)
            of_job->record = scope_new(state, active, job);
        const LimitScope *scope = of_job->record;
        if (scope->applies)
            wanted |= CONCERN_RECORD | (depends_on_slot(scope) ? CONCERN_OFFER : CONCERN_JOB);
    }
    return wanted;
}

static void describe(const LimitState *active, const Window *window, Obstacle *why)
{
    const StartLimit *limit = active->limit;
    g_autoptr(GString) text = g_string_new("");
    g_string_printf(text, "start limit %s has let %g of %g jobs start", limit->name, window_total(window),
                    limit->count);
    if (limit->per != NULL)
        g_string_append_printf(text, " for %s", window->key);
    if (limit->window > 0)
        g_string_append_printf(text, " in the last %.0f s", limit->window);
    else
        g_string_append(text, " in this cycle");
    int64_t reopens = window_reopens(active->windows, window, limit->count);
    if (reopens != 0)
        g_string_append_printf(text, ", and reopens in %" PRId64 " s", reopens - active->windows->now);
    obstacle_fill(why, limit->name, window_total(window), limit->count, 1, "%s", text->str);
}

/* Asks the limits that read the slot if there is one, and otherwise the rest. NULL if all allow the start. */
static const LimitState *limit_in_the_way(const StartLimits *state, const Job *job, const Slot *slot,
                                          Obstacle *why)
{
    for (LimitState *active = state->active; active < state->active + state->active_count; active++) {
        if (active->full == 0 || depends_on_slot(scope_of(state, active, job)) != (slot != NULL))
            continue;
        const Window *window = window_for(state, active, job, slot);
        if (window == NULL || window_total(window) < active->limit->count)
            continue;
        if (why != NULL)
            describe(active, window, why);
        return active;
    }
    return NULL;
}

static bool admit_job(void *state, const Job *job, Obstacle *why)
{
    return limit_in_the_way(state, job, NULL, why) == NULL;
}

static Admission admit_offer(void *state, const Job *job, Offer *offer, Obstacle *why)
{
    const LimitState *full = limit_in_the_way(state, job, offer->slot, why);
    if (full == NULL)
        return ADMIT_YES;
    alike_jobs_bar(full->alike, *class_of(state, full, job), offer);
    return ADMIT_NEVER;
}

/* A limit on all jobs, whose PER reads the slot alone, closes a slot to them all. */
static double spare(void *data, const Slot *slot, G_GNUC_UNUSED const Name *resource)
{
    const StartLimits *state = data;
    for (LimitState *active = state->active; active < state->active + state->active_count; active++) {
        if (active->full == 0 || active->alike == NULL || active->limit->constraint != NULL)
            continue;
        const Window *window = window_by_slot(state, active, &(Job){.ad = state->blank}, slot);
        if (window == active->by_slot[slot->index] && window_total(window) >= active->limit->count)
            return -1;
    }
    return INFINITY;
}

/* Counts the starts in their windows for the moment, since slots may share one. */
static double places_under(const StartLimits *state, LimitState *active, const Job *job, const GArray *rooms)
{
    Size size = job_size(state->context->evaluator, job);
    g_autofree struct {
        Window *window;
        double starts;
    } *counted = g_malloc_n(rooms->len, sizeof *counted);
    double total = 0;
    for (guint i = 0; i < rooms->len; i++) {
        const SlotRoom *room = &g_array_index(rooms, SlotRoom, i);
        Window *window = counted[i].window = window_for(state, active, job, room->slot);
        double left = window != NULL ? ceil(fmax(0, active->limit->count - window_total(window))) : INFINITY;
        total += counted[i].starts = fmin(room_copies(room, size), fmin(left, UINT32_MAX));
        if (window != NULL)
            window->added += counted[i].starts;
    }
    for (guint i = 0; i < rooms->len; i++)
        if (counted[i].window != NULL)
            counted[i].window->added -= counted[i].starts;
    return total;
}

static double places(void *data, const Job *job, const GArray *rooms)
{
    const StartLimits *state = data;
    double least = INFINITY;
    for (LimitState *active = state->active; active < state->active + state->active_count; active++)
        if (depends_on_slot(scope_of(state, active, job)))
            least = fmin(least, places_under(state, active, job, rooms));
    return least;
}

static void add_bars(void *data, Request *request)
{
    const StartLimits *state = data;
    for (const LimitState *active = state->active; active < state->active + state->active_count; active++)
        if (active->full > 0 && depends_on_slot(scope_of(state, active, request->job)))
            request_add_bar(request, &(*class_of(state, active, request->job))->bar);
}

static void record(void *data, Match *match)
{
    StartLimits *state = data;
    for (LimitState *active = state->active; active < state->active + state->active_count; active++) {
        CountedStart start = {active, window_for(state, active, match->job, match->slot), match->job,
                              match->slot};
        if (start.window == NULL)
            continue;
        start.window->added++;
        active->full += window_total(start.window) >= active->limit->count;
        g_array_append_val(state->starts, start);
    }
}

static void take_back(void *data, const Match *match)
{
    GArray *starts = ((StartLimits *)data)->starts;
    while (starts->len > 0) {
        const CountedStart *start = &g_array_index(starts, CountedStart, starts->len - 1);
        if (start->job != match->job || start->slot != match->slot)
            break;
        start->active->full -= window_total(start->window) >= start->active->limit->count;
        g_assert(start->window->added >= 1);
        start->window->added--;
        g_array_set_size(starts, starts->len - 1);
    }
}

static int64_t finish(void *data, GPtrArray *notes)
{
    const StartLimits *state = data;
    int64_t next_cycle = 0;
    for (const LimitState *active = state->active; active < state->active + state->active_count; active++) {
        windows_save(active->windows, notes);
        next_cycle = windows_reopen(active->windows, active->limit->count, next_cycle);
    }
    return next_cycle;
}

const Rule rule_start_limits = {
    .name = "start-limit",
    .configure = configure,
    .free_settings = (GDestroyNotify)g_ptr_array_unref,
    .begin = begin,
    .concern = concern,
    .admit_job = admit_job,
    .admit_offer = admit_offer,
    .places = places,
    .spare = spare,
    .add_bars = add_bars,
    .record = record,
    .take_back = take_back,
    .finish = finish,
};
