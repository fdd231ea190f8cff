/* A verdict in one sentence. */
#include "classad/job-status.h"
#include "tools/output/duration.h"
#include "tools/why/verdict.h"

#include <inttypes.h>
#include <string.h>

static int64_t job_integer(const JobVerdict *verdict, const Name *name)
{
    return ad_integer(verdict->inquiry->evaluator, verdict->ad, name, 0);
}

static const char *job_string(const JobVerdict *verdict, const Name *name)
{
    return ad_string(verdict->inquiry->evaluator, verdict->ad, name, NULL);
}

const char *verdict_reason(const JobVerdict *verdict)
{
    static const char *const by_status[] = {
        [JOB_IDLE] = "starting",       [JOB_RUNNING] = "running", [JOB_REMOVED] = "removed",
        [JOB_COMPLETED] = "completed", [JOB_HELD] = "held",       [JOB_TRANSFERRING_OUTPUT] = "running",
        [JOB_SUSPENDED] = "suspended"};
    switch (verdict->fate) {
    case FATE_MATCHED:
        return "matched";
    case FATE_WAITS:
        return obstacle_name(&verdict->wait->obstacle);
    case FATE_OUTSIDE:
        return "not-negotiated";
    case FATE_STARTS_LOCALLY:
        return "starts-locally";
    case FATE_WAITS_LOCALLY:
        return "waits-locally";
    default:
        return by_status[job_integer(verdict, NAME("JobStatus"))];
    }
}

static void obstacle_predicate(const Obstacle *obstacle, GString *out)
{
    static const char *const predicates[] = {
        [WAIT_NO_SLOT] = "fits the pool, but no slot is left for it",
        [WAIT_CLOSED] = "fits only machines that are closed to new jobs",
        [WAIT_CONDITION] = "waits for a condition that can change",
        [WAIT_AFTER_TURN] = "waits for the cycle after",
        [WAIT_NO_MACHINE] = "can never run here",
        [WAIT_SHARE] = "waits because it would put its submitter over its share",
        [WAIT_GROUP_SHARE] = "waits because its group has had its share",
        [WAIT_GROUP_CAP] = "waits at a group cap",
        [WAIT_CEILING] = "waits at a ceiling",
        [WAIT_RULE] = "waits because a limit is reached",
        [WAIT_EXCLUDED] = "is not negotiated",
        [WAIT_WITHHELD] = "is not negotiated",
        [WAIT_SET_ASIDE] = "is set aside in each cycle",
    };
    if (obstacle->reason == WAIT_RULE && obstacle->text != NULL)
        g_string_append_printf(out, "is held back by the %s rule", obstacle->rule);
    else
        g_string_append(out, predicates[obstacle->reason]);
}

void obstacle_tell(const Obstacle *obstacle, GString *out)
{
    if (!obstacle->permanent)
        obstacle_predicate(obstacle, out);
    if (obstacle->reason == WAIT_CLOSED)
        g_string_append_printf(out, ": %s", obstacle->text);
    else if (obstacle->reason != WAIT_NO_SLOT)
        obstacle_describe(obstacle, g_string_append(out, obstacle->permanent ? "" : ": "));
}

char *verdict_unlisted_group(const JobVerdict *verdict)
{
    const GroupTree *tree = verdict->inquiry->negotiation->policy->groups;
    const SubmitterRecord *record = verdict->submitter;
    if (tree->count == 1)
        return NULL;
    g_autofree char *path = g_strndup(record->name, strcspn(record->name, "@"));
    char *user = strrchr(path, '.');
    if (user == NULL)
        return record->group->parent == NULL
                   ? g_strdup("It is in no group of GROUP_NAMES, so it shares what the groups leave.")
                   : NULL;
    *user = '\0';
    if (group_tree_find(tree, path) != NULL)
        return NULL;
    g_autofree char *hint = group_tree_hint(tree, path);
    return g_strdup_printf("%s is not in GROUP_NAMES, so it counts as %s%s%s", path, record->group->name,
                           hint, *hint == '\0' ? "." : "");
}

static void tell_never(const JobVerdict *verdict, GString *out)
{
    g_string_append(out, "can never run here: ");
    const GPtrArray *conflict = verdict->analysis->conflict;
    const Clause *only = conflict->len == 1 ? conflict->pdata[0] : NULL;
    /* That says it all, and the evidence has the clause. */
    if (only != NULL && only->side != CLAUSE_SLOT && clause_describe_remedy(only, out))
        return;
    if (verdict->analysis->slot_count == 0)
        g_string_append(out, verdict->inquiry->snapshot->slots->len == 0
                                 ? "the pool has no slots"
                                 : "NEGOTIATOR_SLOT_CONSTRAINT leaves every slot out");
    else if (conflict->len > 2)
        g_string_append_printf(out, "%u clauses of Requirements conflict, and no machine passes them all",
                               conflict->len);
    else if (conflict->len > 0)
        analysis_describe_conflict(verdict->analysis, out);
    else
        obstacle_describe(&verdict->wait->obstacle, out);
}

/* "Busy" is said only of machines that have no room before the cycle. */
static void tell_lack_of_room(const JobVerdict *verdict, GString *out)
{
    const uint32_t *machines = verdict->machines;
    bool one = verdict->analysis->fit_count == 1;
    if (verdict->had_room) {
        g_string_append(out, "jobs ahead of it take the room in this cycle");
        return;
    }
    uint32_t refusing = machines[MISMATCH_JOB_REFUSES] + machines[MISMATCH_SLOT_REFUSES];
    const char *states[4] = {NULL};
    size_t count = 0;
    if (machines[MISMATCH_CLOSED] + refusing < verdict->analysis->fit_count)
        states[count++] = "busy";
    if (machines[MISMATCH_CLOSED] > 0)
        states[count++] = "closed to new jobs";
    if (refusing > 0)
        states[count++] = one ? "ruled out by Requirements as it now stands"
                              : "ruled out by Requirements as they now stand";
    g_autofree char *joined = g_strjoinv(" or ", (char **)states);
    g_string_append_printf(out, "%s %s", one ? "it is" : "they are", joined);
}

static void tell_no_slot(const JobVerdict *verdict, GString *out)
{
    uint32_t fit = verdict->analysis->fit_count;
    if (fit == 0) {
        obstacle_tell(&verdict->wait->obstacle, out);
        return;
    }
    g_string_append_printf(out, "fits %s, but ", counted(fit, "machine").text);
    if (verdict->wait->obstacle.reason == WAIT_CLOSED) {
        g_string_append_printf(out, "%s closed to new jobs: %s", fit == 1 ? "it is" : "they are",
                               verdict->wait->obstacle.text);
        return;
    }
    tell_lack_of_room(verdict, out);
    if (verdict->nearest_slot != NULL)
        g_string_append_printf(out, ": %s%s%s has %s %s left, and the job needs %s",
                               fit > 1 ? "the nearest, " : "", verdict->nearest_slot->name,
                               fit > 1 ? "," : "", amount(verdict->nearest.left).text,
                               verdict->nearest.resource->text, amount(verdict->nearest.needed).text);
}

static GString *end_sentence(GString *out)
{
    return strchr(".?", out->str[out->len - 1]) == NULL ? g_string_append_c(out, '.') : out;
}

static void tell_wait(const JobVerdict *verdict, GString *out)
{
    const Obstacle *obstacle = &verdict->wait->obstacle;
    if (obstacle->reason == WAIT_NO_MACHINE) {
        tell_never(verdict, out);
    } else if (obstacle->reason == WAIT_NO_SLOT || obstacle->reason == WAIT_CLOSED) {
        tell_no_slot(verdict, out);
    } else {
        obstacle_tell(obstacle, out);
    }
    g_autofree char *unlisted = obstacle_is_of_group(obstacle) ? verdict_unlisted_group(verdict) : NULL;
    if (unlisted != NULL)
        g_string_append_printf(out, ". %s", unlisted);
    if (verdict->wait->slot_set_aside != NULL && obstacle_is_lack_of_offers(obstacle))
        g_string_append_printf(out, ". At least one slot is set aside from it: %s",
                               verdict->wait->slot_set_aside);
    if (verdict->leftovers != NULL)
        g_string_append_printf(end_sentence(out),
                               " Its schedd may still start it on what job %s leaves of %s",
                               job_name(verdict->leftovers->job).text, verdict->leftovers->slot->name);
    if (verdict->reuse.claims > 0)
        claim_reuse_describe(&verdict->reuse, g_string_append(out, ". "));
}

static void tell_match(const JobVerdict *verdict, GString *out)
{
    const Match *match = verdict->match;
    g_string_append_printf(out, "%s on %s in the next cycle", match->copy ? "starts a copy" : "starts",
                           match->slot->name);
    if (match->preempted != NULL)
        g_string_append_printf(out, ", preempting %s by %s", match->preempted->name,
                               match->kind == OFFER_RANK_PREEMPTION ? "rank" : "priority");
    if (match->batch == BATCH_MOVED)
        g_string_append_printf(out,
                               ": NEGOTIATOR_OPTIMIZE_BATCH moves it there from %s, so that more jobs start",
                               match->plain_slot->name);
    if (match->batch == BATCH_ADDED)
        g_string_append(out, ": it would wait, but NEGOTIATOR_OPTIMIZE_BATCH finds room for it");
    if (!verdict_is_by_rank(verdict))
        return;
    const RankedOffer *second = verdict->second;
    if (second == NULL) {
        g_string_append(out, ": no other slot is open to it");
        return;
    }
    RankLevel level = ranking_decider(verdict->chosen, second);
    if (level == RANK_COUNT) {
        g_string_append_printf(out, ": that slot ties with %s on every rank, and comes first by name",
                               second->slot->name);
        return;
    }
    g_autofree char *ours = ranked_offer_text(verdict->chosen, level);
    g_autofree char *theirs = ranked_offer_text(second, level);
    g_string_append_printf(out, ": %s puts that slot ahead of %s, %s against %s", rank_title(level),
                           second->slot->name, ours, theirs);
}

static void tell_started(const JobVerdict *verdict, GString *out)
{
    int64_t status = job_integer(verdict, NAME("JobStatus"));
    if (status == JOB_IDLE) {
        g_string_append_printf(out, "is matched with %s, and starts once the job before it there has stopped",
                               verdict->host.name != NULL ? verdict->host.name : "a slot");
        return;
    }
    g_string_append(out, status == JOB_SUSPENDED ? "is suspended" : "is running");
    if (verdict->host.name != NULL)
        g_string_append_printf(out, " on %s", verdict->host.name);
    int64_t start = job_integer(verdict, NAME("JobCurrentStartDate")), now = verdict->inquiry->snapshot->now;
    if (start > 0 && start < now)
        g_string_append_printf(out, ", where it started %s ago", duration_format(now - start).text);
}

static void tell_stopped(const JobVerdict *verdict, GString *out)
{
    int64_t status = job_integer(verdict, NAME("JobStatus"));
    const char *reason = job_string(verdict, status == JOB_HELD ? NAME("HoldReason") : NAME("RemoveReason"));
    g_string_append(out, status == JOB_HELD      ? "is held, and gets no slot until it is released"
                         : status == JOB_REMOVED ? "was removed"
                                                 : "has completed");
    if (status != JOB_COMPLETED && reason != NULL && *reason != '\0')
        g_string_append_printf(out, ": %s", reason);
    else if (status == JOB_COMPLETED && ad_lookup(verdict->ad, NAME("ExitCode")) != NULL)
        g_string_append_printf(out, ", with exit code %" PRId64, job_integer(verdict, NAME("ExitCode")));
}

static void tell_outside(const JobVerdict *verdict, GString *out)
{
    static const char *const universes[] = {[7] = "scheduler", [9] = "grid", [12] = "local"};
    uint64_t universe = (uint64_t)job_integer(verdict, NAME("JobUniverse"));
    g_string_append(out, "is not negotiated: ");
    if (job_integer(verdict, NAME("JobStatus")) != JOB_IDLE)
        g_string_append(out, "its JobStatus is not 1 (idle)");
    else if (universe < G_N_ELEMENTS(universes) && universes[universe] != NULL)
        g_string_append_printf(out, "jobs of the %s universe take no slot", universes[universe]);
    else
        g_string_append(out, "NEGOTIATOR_JOB_CONSTRAINT leaves it out");
}

static void tell_local(const JobVerdict *verdict, GString *out)
{
    if (verdict->fate == FATE_STARTS_LOCALLY)
        g_string_append_printf(out,
                               "starts on %s, the server's machine, in the next cycle, and takes no slot",
                               verdict->local_detail);
    else
        g_string_append_printf(out, "takes no slot, and waits to start on the server's machine: %s",
                               verdict->local_detail);
}

char *verdict_sentence(const JobVerdict *verdict)
{
    static void (*const tellers[])(const JobVerdict *, GString *) = {
        [FATE_MATCHED] = tell_match,        [FATE_WAITS] = tell_wait,         [FATE_STARTED] = tell_started,
        [FATE_HELD] = tell_stopped,         [FATE_ENDED] = tell_stopped,      [FATE_OUTSIDE] = tell_outside,
        [FATE_STARTS_LOCALLY] = tell_local, [FATE_WAITS_LOCALLY] = tell_local};
    GString *out = g_string_new(NULL);
    g_string_printf(out, "Job %s ", verdict->name.text);
    tellers[verdict->fate](verdict, out);
    return g_string_free(end_sentence(out), FALSE);
}

char *inversion_cause(const JobVerdict *verdict, const PriorityInversion *inversion)
{
    GString *out = g_string_new(NULL);
    mismatch_describe(&inversion->mismatch, inquiry_job_name(verdict->inquiry, inversion->waiting->data).text,
                      out);
    if (inversion->mismatch.kind != MISMATCH_NONE)
        return g_string_free(out, FALSE);
    const Obstacle *obstacle = &inversion->wait->obstacle;
    g_string_append(out, ", but ");
    if (obstacle_is_lack_of_offers(obstacle) || obstacle->reason == WAIT_AFTER_TURN)
        g_string_append(out, "the turn was not that job's");
    else if (obstacle->permanent)
        obstacle_describe(obstacle, g_string_append(out, "that job "));
    else
        obstacle_predicate(obstacle, g_string_append(out, "that job "));
    return g_string_free(out, FALSE);
}
