#include "htcondor/dialogue.h"

#include "negotiator/driver/pool-clock.h"

#include <math.h>

#define ROUTINE_FETCH_SECONDS 0.05
#define RUNNING_NAMES                                                                                   \
    "ClusterId ProcId GlobalJobId JobStatus Owner User AccountingGroup RemoteHost JobCurrentStartDate " \
    "ConcurrencyLimits MachineAttrSlotWeight0 "

enum {
    MAX_REQUEST_BYTES = 256 << 20,
    /* A job's time is from before its submission was committed. */
    ARRIVAL_MARGIN_SECONDS = 2,
};

void dialogue_free(Dialogue *dialogue)
{
    g_free(dialogue->address);
    ad_unref(dialogue->submitter);
    setup_unref(dialogue->setup);
    ad_unref(dialogue->terms);
    g_clear_pointer(&dialogue->stream, cedar_stream_free);
    g_ptr_array_unref(dialogue->negotiations);
    expr_unref(dialogue->running_constraint);
    g_clear_error(&dialogue->failure);
    g_clear_error(&dialogue->refusal);
    g_clear_pointer(&dialogue->arrivals, g_ptr_array_unref);
    g_clear_pointer(&dialogue->running, g_ptr_array_unref);
    g_clear_pointer(&dialogue->claims, g_ptr_array_unref);
    g_free(dialogue);
}

/* NULL if the schedd does not answer. */
static GPtrArray *ask(Dialogue *dialogue, Question question, AdQuery query, const char *names)
{
    if (dialogue->refusal != NULL)
        return NULL;
    g_autoptr(ConstExpr) projection = expr_from_string(names);
    query.projection = projection;
    Callee schedd = {.address = dialogue->address,
                     .capability = literal_text(dialogue->submitter, NAME("Capability")),
                     .timeout = dialogue->setup->schedd_timeout};
    g_autoptr(GPtrArray) ads = ad_array_new();
    double began = steady_clock();
    bool answered = cedar_query(dialogue->setup->security, &schedd, &query, ads, &dialogue->refusal);
    dialogue->seconds[question] = steady_clock() - began;
    return answered ? g_steal_pointer(&ads) : NULL;
}

/* Its own ad costs a schedd the same whatever its queue holds, where a query of jobs costs a pass over it. */
static void look_for_arrivals(Dialogue *dialogue)
{
    g_autoptr(GPtrArray) own = ask(dialogue, QUESTION_FIGURES, (AdQuery){.command = CEDAR_QUERY_SCHEDDS}, "");
    if (own == NULL || own->len == 0)
        return;
    const Ad *ad = own->pdata[0];
    QueueFigures *known = &dialogue->figures;
    QueueFigures now = {true, literal_integer(ad, NAME("JobsSubmitted")),
                        literal_integer(ad, NAME("JobsExited")), literal_integer(ad, NAME("ShadowsRunning"))};
    if (!known->known || now.submitted != known->submitted ||
        (dialogue->exits_count && now.exited != known->exited)) {
        g_autofree char *text = g_strdup_printf(
            "JobStatus == 1 && max({EnteredCurrentStatus, JobMaterializeDate ?: 0}) >= time() - %.0f",
            ceil(steady_clock() - dialogue->arrivals_since) + ARRIVAL_MARGIN_SECONDS);
        g_autoptr(ConstExpr) constraint = expr_parse_trusted(text);
        AdQuery query = {.command = CEDAR_QUERY_JOBS, .constraint = constraint, .limit = MAX_ARRIVALS};
        dialogue->arrivals = ask(dialogue, QUESTION_ARRIVALS, query, "AccountingGroup User");
    }
    if (dialogue->arrivals != NULL)
        *known = now;
    known->running = now.running;
}

static double lap(double *since)
{
    double before = *since;
    *since = steady_clock();
    return *since - before;
}

static bool negotiate(Dialogue *dialogue, ScheddLine *line)
{
    const GPtrArray *all = dialogue->negotiations;
    double clock = steady_clock();
    for (guint i = 0; i < all->len; i++) {
        NegotiateCall *negotiation = all->pdata[i];
        if (negotiation->matches->len == 0 && negotiation->rejections->len == 0)
            continue;
        bool answered = negotiate_call_answer(negotiation, line, &dialogue->failure);
        double seconds = lap(&clock);
        dialogue->seconds[QUESTION_REJECTIONS] += negotiation->matches->len == 0 ? seconds : 0;
        if (!answered)
            return false;
    }
    double routine = 0;
    for (guint i = 0; i < all->len; i++) {
        NegotiateCall *negotiation = all->pdata[i];
        FetchCause cause = negotiation->fetch;
        if (cause == FETCH_NONE || (cause == FETCH_ROUTINE && routine > ROUTINE_FETCH_SECONDS))
            continue;
        bool fetched = negotiate_call_fetch(negotiation, line, i + 1 < all->len, &dialogue->failure);
        negotiation->fetch_seconds = lap(&clock);
        routine += cause == FETCH_ROUTINE ? negotiation->fetch_seconds : 0;
        if (!fetched)
            return false;
    }
    return true;
}

static void query(Dialogue *dialogue)
{
    if (dialogue->wants_figures)
        look_for_arrivals(dialogue);
    if (dialogue->running_constraint != NULL) {
        g_autofree char *names =
            g_strconcat(RUNNING_NAMES, literal_text(dialogue->terms, NAME("AutoClusterAttrs")), NULL);
        AdQuery running = {.command = CEDAR_QUERY_JOBS, .constraint = dialogue->running_constraint};
        dialogue->running = ask(dialogue, QUESTION_RUNNING, running, g_strdelimit(names, ",", ' '));
    }
    if (dialogue->wants_claims)
        dialogue->claims =
            ask(dialogue, QUESTION_CLAIMS, (AdQuery){.command = CEDAR_QUERY_SLOTS}, "Name " MATCH_TAG);
}

void dialogue_hold(Dialogue *dialogue)
{
    dialogue->began = steady_clock();
    ScheddLine line = {dialogue->address,
                       dialogue->setup,
                       dialogue->terms,
                       dialogue->stream,
                       dialogue->began + dialogue->setup->schedd_total_time,
                       MAX_SCHEDD_REQUESTS,
                       MAX_SCHEDD_JOBS,
                       MAX_REQUEST_BYTES};
    if (negotiate(dialogue, &line))
        query(dialogue);
    dialogue->stream = line.stream;
}
