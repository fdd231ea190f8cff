#include "tools/why/claim-reuse.h"

#include "classad/literal.h"
#include "negotiator/match/fit.h"
#include "negotiator/pool/slot-names.h"
#include "tools/output/duration.h"

#include <inttypes.h>
#include <string.h>

enum {
    DEFAULT_WORKLIFE = 1200,
    MAX_STARTDS_ASKED = 4,
};

/* The oldest claims of a machine that together make room for the job. */
typedef struct {
    const Slot *machine;
    const Slot *youngest;
    int64_t since; /* when that one began */
    uint32_t count;
} Room;

typedef struct {
    const Inquiry *inquiry;
    const Job *job;
    FitTester *tester;  /* with the job's cut of the machine at hand */
    GHashTable *idlers; /* the submitters that have idle jobs, without their domains */
} ClaimSurvey;

/* A claim stays in the Claimed state from one job to the next. */
static int64_t claim_start(const Slot *claim)
{
    return literal_integer(claim->ad, NAME("EnteredCurrentState"));
}

static int compare_oldest_first(const void *left, const void *right)
{
    int64_t a = claim_start(*(const Slot *const *)left), b = claim_start(*(const Slot *const *)right);
    return (a > b) - (a < b);
}

/* By a partitionable or static slot: an array of the occupied slots that it stands for. */
static GHashTable *claims_by_machine(Pool *pool)
{
    GHashTable *by_machine = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
    const GPtrArray *slots = pool_slots(pool);
    for (guint i = 0; i < slots->len; i++) {
        const Slot *slot = slots->pdata[i];
        if (slot->occupant == NULL)
            continue;
        const Slot *parent = slot->dynamic ? slot_parent(pool, slot->name) : NULL;
        void *machine = (void *)(parent != NULL ? parent : slot);
        if (!g_hash_table_contains(by_machine, machine))
            g_hash_table_insert(by_machine, machine, g_ptr_array_new());
        g_ptr_array_add(g_hash_table_lookup(by_machine, machine), (void *)slot);
    }
    return by_machine;
}

/* A slot names its occupant in UID_DOMAIN, and a schedd its submitters in ACCOUNTING_DOMAIN. */
static char *without_domain(const Submitter *submitter)
{
    const char *at = strrchr(submitter->name, '@');
    return at != NULL ? g_strndup(submitter->name, at - submitter->name) : g_strdup(submitter->name);
}

static GHashTable *find_idlers(const Pool *pool, const Job *job)
{
    GHashTable *idlers = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    const GPtrArray *submitters = pool_submitters(pool);
    for (guint i = 0; i < submitters->len; i++) {
        const Submitter *submitter = submitters->pdata[i];
        if (submitter->idle_count > (submitter == job->submitter ? 1U : 0U))
            g_hash_table_add(idlers, without_domain(submitter));
    }
    return idlers;
}

/* Adds the slot's resources to `amounts`, and returns whether they then suffice for the job's cut. */
static bool gather(const ClaimSurvey *survey, const Slot *slot, double *amounts)
{
    const FitTester *tester = survey->tester;
    bool suffice = true;
    for (uint32_t i = 0; i < tester->resources->count; i++) {
        amounts[i] += ad_number(survey->inquiry->evaluator, slot->ad, tester->cut[i].name, 0);
        suffice &= !(tester->cut[i].amount > amounts[i] + TOLERANCE);
    }
    return suffice;
}

static bool is_reused_by_other_jobs(const ClaimSurvey *survey, const Slot *claim)
{
    g_autofree char *occupant = without_domain(claim->occupant);
    g_autofree char *own = without_domain(survey->job->submitter);
    double amounts[MAX_LISTED_RESOURCES] = {0};
    return g_hash_table_contains(survey->idlers, occupant) &&
           !(g_str_equal(occupant, own) && gather(survey, claim, amounts));
}

/* `claims` is not empty. Free resources that suffice go to jobs ahead of this one, so one claim must end. */
static Room find_room(const ClaimSurvey *survey, const Slot *machine, GPtrArray *claims)
{
    double amounts[MAX_LISTED_RESOURCES] = {0};
    if (machine->occupant == NULL)
        gather(survey, machine, amounts);
    g_ptr_array_sort(claims, compare_oldest_first);
    Room room = {.machine = machine};
    do
        room.youngest = claims->pdata[room.count++];
    while (!gather(survey, room.youngest, amounts) && room.count < claims->len);
    room.since = claim_start(room.youngest);
    return room;
}

static int compare_rooms(const void *left, const void *right)
{
    const Room *a = left, *b = right;
    return a->since != b->since ? (a->since > b->since) - (a->since < b->since)
                                : strcmp(a->machine->name, b->machine->name);
}

/* As the startd does, takes anything but a number for no limit. `expr` may be NULL. */
static int64_t worklife_from(Evaluator *evaluator, const Expr *expr, const Slot *claim)
{
    double seconds = -1;
    if (expr != NULL)
        value_to_number(evaluate(evaluator, expr, &(Scope){.ad = claim->ad}, NULL), &seconds);
    return seconds >= 0 ? (int64_t)MIN(seconds, INT32_MAX) : -1;
}

/* Asks the startd, or else the collector. False if there is no answer. */
static bool ask_worklife(const Inquiry *inquiry, const Slot *claim, bool of_startd, int64_t *worklife)
{
    const HTCondorDaemons *daemons = inquiry->snapshot->daemons;
    const Ad *daemon = of_startd ? claim->ad : NULL;
    g_autofree char *of_type = g_strdup_printf("SLOT_TYPE_%" PRId64 "_CLAIM_WORKLIFE",
                                               ABS(literal_integer(claim->ad, NAME("SlotTypeID"))));
    g_autofree char *text = htcondor_daemons_ask_knob(daemons, daemon, of_type);
    if (text != NULL && *text == '\0') {
        g_free(text);
        text = htcondor_daemons_ask_knob(daemons, daemon, "CLAIM_WORKLIFE");
    }
    if (text == NULL)
        return false;
    g_autoptr(ConstExpr) expr = expr_parse(text, strlen(text), SYNTAX_OLD, NULL, NULL);
    *worklife = worklife_from(inquiry->evaluator, expr, claim);
    return true;
}

/* A slot's ad has the knob only if STARTD_ATTRS lists it. */
static void find_worklife(const Inquiry *inquiry, const Slot *claim, ClaimReuse *reuse)
{
    const Expr *published = ad_lookup(claim->ad, NAME("CLAIM_WORKLIFE"));
    if (published != NULL) {
        reuse->worklife = worklife_from(inquiry->evaluator, published, claim);
        return;
    }
    reuse->assumed = !ask_worklife(inquiry, claim, true, &reuse->worklife);
    if (reuse->assumed && !ask_worklife(inquiry, claim, false, &reuse->worklife))
        reuse->worklife = DEFAULT_WORKLIFE;
}

/* Any one machine's time is a bound. Startds mostly agree on the knob, so the oldest claims give the best. */
static ClaimReuse choose_machine(const Inquiry *inquiry, GArray *rooms)
{
    g_array_sort(rooms, compare_rooms);
    ClaimReuse best = {0};
    for (guint i = 0; i < MIN(rooms->len, MAX_STARTDS_ASKED); i++) {
        const Room *room = &g_array_index(rooms, Room, i);
        ClaimReuse reuse = {.machine = room->machine, .needed = room->count, .seconds = -1};
        find_worklife(inquiry, room->youngest, &reuse);
        int64_t age = inquiry->snapshot->now - CLAMP(room->since, 0, inquiry->snapshot->now);
        if (reuse.worklife >= 0)
            reuse.seconds = MAX(0, reuse.worklife - age);
        if (i == 0 || (!reuse.assumed && (uint64_t)reuse.seconds < (uint64_t)best.seconds))
            best = reuse;
        if (reuse.assumed || reuse.seconds == 0)
            break;
    }
    return best;
}

static bool pool_reserves(const Inquiry *inquiry)
{
    const Config *config = inquiry->snapshot->config;
    const char *knob =
        config_has_text(config, "RESERVATION_DELAY") ? "RESERVATION_DELAY" : "RESERVATION_DEBT_DELAY";
    double delay = -1;
    return inquiry->negotiation->model->negotiator == NEGOTIATOR_CUTTING_HAGGLE &&
           config_get_number(config, knob, &delay, NULL) && delay >= 0;
}

ClaimReuse claim_reuse_find(const Inquiry *inquiry, const Job *job, const EmptyMachines *machines,
                            const GArray *fitting)
{
    Pool *pool = inquiry->negotiation->pool;
    g_autoptr(GHashTable) by_machine = claims_by_machine(pool);
    g_autoptr(GHashTable) idlers = find_idlers(pool, job);
    g_autoptr(FitTester) tester = fit_tester_new(inquiry->evaluator, false);
    const ClaimSurvey survey = {inquiry, job, tester, idlers};
    g_autoptr(GArray) rooms = g_array_new(FALSE, FALSE, sizeof(Room));
    uint32_t reused = 0;
    for (guint i = 0; i < fitting->len; i++) {
        uint32_t place = g_array_index(fitting, uint32_t, i);
        const Slot *machine = machines->slots->pdata[place];
        GPtrArray *claims = g_hash_table_lookup(by_machine, machine);
        if (claims == NULL || slot_closed_because(inquiry->evaluator, machine) != NULL)
            continue;
        fit_tester_cut(tester, &(Scope){.ad = job->ad}, machines->ads->pdata[place]);
        for (guint j = 0; j < claims->len; j++)
            reused += is_reused_by_other_jobs(&survey, claims->pdata[j]);
        Room room = find_room(&survey, machine, claims);
        g_array_append_val(rooms, room);
    }
    if (reused == 0)
        return (ClaimReuse){0};
    ClaimReuse reuse = choose_machine(inquiry, rooms);
    reuse.claims = reuse.worklife != 0 ? reused : 0;
    reuse.unreserved = reuse.needed > 1 && !pool_reserves(inquiry);
    return reuse;
}

void claim_reuse_describe(const ClaimReuse *reuse, GString *out)
{
    bool one = reuse->needed == 1;
    g_string_append_printf(out,
                           "It waits behind %s, on which schedds start further jobs without asking the "
                           "negotiator. It needs %s on %s to end",
                           counted(reuse->claims, "reused claim").text, counted(reuse->needed, "claim").text,
                           reuse->machine->name);
    if (reuse->seconds < 0)
        g_string_append(out, ", and there is no bound on that, as CLAIM_WORKLIFE is negative or not set");
    else if (reuse->seconds == 0)
        g_string_append_printf(out, ": %s past CLAIM_WORKLIFE (%" PRId64 "), and %s now running",
                               one ? "it is" : "they are", reuse->worklife,
                               one ? "ends with the job" : "end with the jobs");
    else
        g_string_append_printf(out, ": %s CLAIM_WORKLIFE (%" PRId64 ") in at most %s, and %s then running",
                               one ? "it passes" : "they pass", reuse->worklife,
                               duration_format(reuse->seconds).text,
                               one ? "ends with the job" : "end with the jobs");
    if (reuse->assumed)
        g_string_append(out, ". The startd does not answer, so its CLAIM_WORKLIFE is assumed");
    if (reuse->seconds >= 0)
        g_string_append(out,
                        reuse->unreserved
                            ? ". Nothing reserves the room, so smaller jobs may take each part as it comes "
                              "free, and there is no bound on the start"
                            : ". Fair share then decides who gets the room");
}

void claim_reuse_print_json(const ClaimReuse *reuse, Json *json)
{
    if (reuse->claims == 0)
        return;
    json_begin_object(json, "reused_claims");
    json_integer(json, "claims", reuse->claims);
    json_string(json, "slot", reuse->machine->name);
    json_integer(json, "claims_needed", reuse->needed);
    json_integer(json, "claim_worklife", reuse->worklife);
    json_boolean(json, "worklife_assumed", reuse->assumed);
    json_value(json, "seconds_at_most",
               reuse->seconds >= 0 ? value_integer(reuse->seconds) : VALUE_OF_UNDEFINED);
    json_boolean(json, "may_be_overtaken", reuse->unreserved);
    json_end_object(json);
}
