/* haggle why --slot: what the next cycle starts on a slot or machine, and what keeps each other job off it.
 */
#include "negotiator/explain/empty-machines.h"
#include "tools/output/rows.h"
#include "tools/why/verdict.h"
#include "tools/why/why.h"

enum {
    MAX_ROWS = 12
};

/* The waiting jobs that one cause keeps off the slots, and the one of them that comes nearest. */
typedef struct {
    const char *cause;
    uint32_t jobs;
    const Job *job;
    Mismatch mismatch;
    Obstacle obstacle;          /* if it fits */
    const Ad *job_ad, *slot_ad; /* as they stood, if Requirements refuse */
} CauseRow;

typedef struct {
    const Inquiry *inquiry;
    const char *title; /* such as "Slot slot1@a" */
    const GPtrArray *named;
    GPtrArray *open; /* those that are free candidates; if none is, those with idle cores; or else all */
    bool any_open;
    GPtrArray *rows;                /* of CauseRow, the largest first */
    GHashTable *by_cause, *by_wait; /* both of CauseRow */
    GPtrArray *matches;             /* of const Match */
    uint32_t waiting;
    /* The last wait's findings, which hold for the next of the same autocluster and submitter. */
    const Job *last_job;
    const Slot *last_slot;
    Mismatch last_mismatch;
} SlotAnswer;

static void row_free(void *data)
{
    CauseRow *row = data;
    ad_unref(row->job_ad);
    ad_unref(row->slot_ad);
    g_free(row);
}

static void find_nearest_slot(SlotAnswer *answer, Matcher *matcher, const Job *job)
{
    const Job *last = answer->last_job;
    answer->last_job = job;
    if (last != NULL && last->autocluster == job->autocluster && last->submitter == job->submitter)
        return;
    for (guint i = 0; i < answer->open->len; i++) {
        Mismatch mismatch = mismatch_find(matcher, answer->inquiry->evaluator, job, answer->open->pdata[i]);
        if (i == 0 || mismatch.kind > answer->last_mismatch.kind ||
            mismatch_is_nearer(&mismatch, &answer->last_mismatch)) {
            answer->last_mismatch = mismatch;
            answer->last_slot = answer->open->pdata[i];
        }
    }
}

static void observe(const Decision *decision, void *data)
{
    SlotAnswer *answer = data;
    const Wait *wait = decision->wait;
    if (wait == NULL)
        return;
    const Job *job = wait->jobs[0];
    find_nearest_slot(answer, decision->matcher, job);
    const Mismatch *mismatch = &answer->last_mismatch;
    const char *cause =
        mismatch->kind == MISMATCH_NONE ? obstacle_name(&wait->obstacle) : mismatch_name(mismatch->kind);
    g_autofree char *key =
        g_strconcat(cause, " ", mismatch->resource ? mismatch->resource->key->text : "", NULL);
    CauseRow *row = g_hash_table_lookup(answer->by_cause, key);
    if (row == NULL) {
        row = g_memdup2(&(CauseRow){cause, 0, job, *mismatch, wait->obstacle, NULL, NULL}, sizeof(CauseRow));
        if (mismatch->kind == MISMATCH_JOB_REFUSES || mismatch->kind == MISMATCH_SLOT_REFUSES) {
            row->job_ad = scope_freeze(matcher_job_scope(decision->matcher, job));
            row->slot_ad = scope_freeze(matcher_slot_scope(decision->matcher, answer->last_slot));
        }
        g_ptr_array_add(answer->rows, row);
        g_hash_table_insert(answer->by_cause, g_steal_pointer(&key), row);
    } else if (mismatch->kind == MISMATCH_AMOUNT && mismatch->needed < row->mismatch.needed) {
        row->job = job;
        row->mismatch = *mismatch;
    }
    /* A rule may tell of a wait again, with a better reason. */
    CauseRow *earlier = g_hash_table_lookup(answer->by_wait, wait);
    g_hash_table_insert(answer->by_wait, (void *)wait, row);
    row->jobs += wait->count;
    if (earlier != NULL)
        earlier->jobs -= wait->count;
    else
        answer->waiting += wait->count;
}

static void append_failed_clause(const SlotAnswer *answer, const CauseRow *row, GString *out)
{
    g_autoptr(Analysis) analysis = analysis_new(answer->inquiry->evaluator, &(Scope){.ad = row->job_ad},
                                                &row->slot_ad, 1, inquiry_analysis_mode(answer->inquiry));
    for (guint i = 0; i < analysis->clauses->len; i++) {
        const Clause *clause = analysis->clauses->pdata[i];
        if (clause->passed > 0 ||
            (clause->side == CLAUSE_JOB) != (row->mismatch.kind == MISMATCH_JOB_REFUSES))
            continue;
        clause_print(clause, g_string_append(out, ", at "));
        return;
    }
}

static char *row_example(const SlotAnswer *answer, const CauseRow *row)
{
    GString *text = g_string_new(NULL);
    Phrase job = inquiry_job_name(answer->inquiry, row->job->data);
    if (row->mismatch.kind != MISMATCH_NONE) {
        mismatch_describe(&row->mismatch, job.text, text);
        if (row->job_ad != NULL)
            append_failed_clause(answer, row, text);
        return g_string_free(text, FALSE);
    }
    g_string_printf(text, "job %s fits, but ", job.text);
    obstacle_describe(&row->obstacle, text);
    return g_string_free(text, FALSE);
}

static const char *tell_closed(const SlotAnswer *answer, GString *out)
{
    g_autoptr(GPtrArray) occupants = g_ptr_array_new();
    for (guint i = 0; i < answer->open->len; i++) {
        const Submitter *occupant = ((const Slot *)answer->open->pdata[i])->occupant;
        if (occupant != NULL && !g_ptr_array_find(occupants, occupant, NULL))
            g_ptr_array_add(occupants, (void *)occupant);
    }
    if (occupants->len > 0) {
        g_string_append_printf(out, "is not idle: it is in use by %s",
                               ((Submitter *)*occupants->pdata)->name);
        if (occupants->len > 1)
            g_string_append_printf(out, " and %s", counted(occupants->len - 1, "other").text);
        return "occupied";
    }
    const Slot *slot = answer->open->pdata[0];
    if (!slot->visible) {
        g_string_append(out, "takes no jobs: NEGOTIATOR_SLOT_CONSTRAINT leaves it out");
        return "excluded";
    }
    const char *closure = slot_closed_because(answer->inquiry->evaluator, slot);
    g_string_append_printf(out, "takes no jobs: it %s", closure != NULL ? closure : "has no Cpus left");
    return "closed";
}

/* Gives the stable word for it. */
static const char *tell(const SlotAnswer *answer, GString *out)
{
    g_string_printf(out, "%s ", answer->title);
    if (answer->matches->len > 0) {
        const Match *first = answer->matches->pdata[0];
        g_string_append_printf(
            out, "starts %s in the next cycle, %s%s of %s", counted(answer->matches->len, "job").text,
            answer->matches->len > 1 ? "the first being " : "",
            inquiry_job_name(answer->inquiry, first->job->data).text, first->submitter->name);
        if (first->preempted != NULL)
            g_string_append_printf(out, ", preempting %s", first->preempted->name);
        return "matched";
    }
    if (!answer->any_open)
        return tell_closed(answer, out);
    const Slot *slot = answer->open->pdata[0];
    bool used_up = answer->open->len == 1 && slot->partitionable &&
                   ad_number(answer->inquiry->evaluator, slot->ad, NAME("Cpus"), 1) <= 0;
    if (used_up) {
        g_string_append(out, "is not idle: all its Cpus are in use");
        return "occupied";
    }
    if (answer->waiting == 0) {
        bool any_idle = answer->inquiry->negotiation->result->match_count > 0;
        g_string_append(out, any_idle
                                 ? "stands idle because every idle job starts on a slot that ranks higher"
                                 : "stands idle because no job is waiting");
        return any_idle ? "outranked" : "no-jobs";
    }
    const CauseRow *row = answer->rows->pdata[0];
    g_autofree char *example = row_example(answer, row);
    if (answer->waiting == 1)
        g_string_append_printf(out, "stands idle because %s", example);
    else
        g_string_append_printf(out,
                               "stands idle because none of the %u waiting jobs can start there; for %s "
                               "of them it is as for this one: %s",
                               answer->waiting, row->jobs == answer->waiting ? "all" : amount(row->jobs).text,
                               example);
    return row->cause;
}

static void print_causes(const SlotAnswer *answer, Json *json)
{
    Rows rows = rows_begin(json, "causes");
    for (guint i = 0; i < answer->rows->len && (json != NULL || i < MAX_ROWS); i++) {
        const CauseRow *row = answer->rows->pdata[i];
        g_autofree char *example = row_example(answer, row);
        g_autofree char *schedd = job_schedd(answer->inquiry->evaluator, row->job->ad);
        Phrase id = job_name(row->job);
        const RowField fields[] = {
            {"cause", .value = value_cstring(row->cause)},
            {"jobs", {"Jobs", ALIGN_RIGHT}, .value = value_integer(row->jobs)},
            {NULL, {"Cause", ALIGN_LEFT}, .text = row->cause},
            {"example", .value = value_cstring(id.text)},
            {schedd != NULL ? "schedd" : NULL, .value = value_cstring(schedd)},
            {"detail", {"For example", ALIGN_PROSE}, .value = value_cstring(example)},
        };
        rows_add(&rows, fields, G_N_ELEMENTS(fields));
    }
    if (rows_end(&rows, NULL))
        print_rest(answer->rows->len, MAX_ROWS, "cause");
}

static void print_text(const SlotAnswer *answer, const char *sentence)
{
    print_prose(STYLE_BOLD, "%s", sentence);
    if (answer->rows->len > 0)
        print_heading("What keeps the waiting jobs off it, at the end of that cycle:");
    print_causes(answer, NULL);
}

static void print_json(const SlotAnswer *answer, const char *reason, const char *sentence)
{
    g_autoptr(Json) json = json_new_object();
    json_begin_array(json, "slots");
    for (guint i = 0; i < answer->named->len; i++)
        json_string(json, NULL, ((const Slot *)answer->named->pdata[i])->name);
    json_end_array(json);
    json_string(json, "reason", reason);
    json_string(json, "sentence", sentence);
    pool_model_print_json(answer->inquiry->negotiation->model, json);
    json_begin_array(json, "starts");
    for (guint i = 0; i < answer->matches->len; i++)
        json_string(json, NULL, job_name(((const Match *)answer->matches->pdata[i])->job).text);
    json_end_array(json);
    json_integer(json, "waiting", answer->waiting);
    print_causes(answer, json);
}

static int compare_rows(const void *left, const void *right)
{
    const CauseRow *a = *(const CauseRow *const *)left, *b = *(const CauseRow *const *)right;
    /* Jobs that fit and are held back say more about an idle slot than any number that do not fit. */
    int order = (b->mismatch.kind == MISMATCH_NONE) - (a->mismatch.kind == MISMATCH_NONE);
    return order != 0 ? order : (a->jobs < b->jobs) - (a->jobs > b->jobs);
}

static void choose_slots(SlotAnswer *answer)
{
    Evaluator *evaluator = answer->inquiry->evaluator;
    g_autoptr(GPtrArray) closed = g_ptr_array_new();
    for (guint i = 0; i < answer->named->len; i++) {
        Slot *slot = answer->named->pdata[i];
        if (slot->occupant != NULL)
            continue;
        if (slot->candidate && slot_closed_because(evaluator, slot) == NULL)
            g_ptr_array_add(answer->open, slot);
        else if (ad_number(evaluator, slot->ad, NAME("Cpus"), 1) > 0)
            g_ptr_array_add(closed, slot);
    }
    answer->any_open = answer->open->len > 0;
    if (!answer->any_open)
        g_ptr_array_extend(answer->open, closed->len > 0 ? closed : (GPtrArray *)answer->named, NULL, NULL);
}

static void watch_cycle(SlotAnswer *answer, Inquiry *inquiry)
{
    choose_slots(answer);
    const CycleOptions options = {
        .explain = EXPLAIN_AT_END, .observe = observe, .data = answer, .among = answer->open};
    const CycleResult *result = inquiry_run(inquiry, &options);
    for (guint i = answer->rows->len; i-- > 0;)
        if (((const CauseRow *)answer->rows->pdata[i])->jobs == 0)
            g_ptr_array_remove_index(answer->rows, i);
    g_ptr_array_sort(answer->rows, compare_rows);
    for (uint32_t i = 0; i < result->match_count; i++)
        if (g_ptr_array_find((GPtrArray *)answer->named, result->matches[i].slot, NULL))
            g_ptr_array_add(answer->matches, &result->matches[i]);
}

bool why_slot(Inquiry *inquiry, char *name, bool as_json, GError **error)
{
    const Snapshot *snapshot = inquiry->snapshot;
    negotiation_fill(inquiry->negotiation, snapshot->slots, snapshot->jobs);
    pool_prepare(inquiry->negotiation->pool, snapshot->now);
    g_autoptr(GPtrArray) named = inquiry_find_slots(inquiry, name, error);
    if (named == NULL)
        return false;
    g_autofree char *title = named->len == 1 ? g_strconcat("Slot ", ((Slot *)*named->pdata)->name, NULL)
                                             : g_strconcat("Machine ", name, NULL);
    g_autoptr(GPtrArray) open = g_ptr_array_new();
    g_autoptr(GPtrArray) matches = g_ptr_array_new();
    g_autoptr(GPtrArray) rows = g_ptr_array_new_with_free_func(row_free);
    g_autoptr(GHashTable) by_cause = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GHashTable) by_wait = g_hash_table_new(NULL, NULL);
    SlotAnswer answer = {.inquiry = inquiry,
                         .title = title,
                         .named = named,
                         .open = open,
                         .rows = rows,
                         .by_cause = by_cause,
                         .by_wait = by_wait,
                         .matches = matches};
    watch_cycle(&answer, inquiry);

    g_autoptr(GString) sentence = g_string_new(NULL);
    const char *reason = tell(&answer, sentence);
    g_string_append_c(sentence, '.');
    if (as_json)
        print_json(&answer, reason, sentence->str);
    else
        print_text(&answer, sentence->str);
    return true;
}
