/* One job from its scratch folder to the record of its end. */
#include "classad/invariant.h"
#include "classad/literal.h"
#include "collector/rpc/ad-list.h"
#include "worker/cgroup.h"
#include "worker/job-tag.h"
#include "worker/scratch.h"
#include "worker/starter-private.h"
#include "worker/system.h"

#include <math.h>
#include <sys/wait.h>

/* The pool writes 1 where an ad has no request. */
static bool requests_memory(Starter *starter)
{
    const Ad *job = starter->job.ad;
    const Expr *request = ad_lookup(job, NAME("RequestMemory"));
    const Expr *fallback = ad_lookup(job, NAME("DefaultRequestMemory"));
    if (request == NULL || (fallback != NULL && expr_equal(request, fallback)))
        return false;
    return expr_kind(request) != EXPR_LITERAL ||
           ad_number(starter->evaluator, job, NAME("RequestMemory"), 0) > 1;
}

/* A request that is an expression says less than what the slot granted. */
static gint64 memory_limit(Starter *starter)
{
    Evaluator *evaluator = starter->evaluator;
    const Ad *slot = starter->slot.ad;
    double limit = ad_number(evaluator, slot, NAME("Memory"), 0);
    const Expr *request = ad_lookup(starter->job.ad, NAME("RequestMemory"));
    if (!starter->memory_requested)
        limit = fmax(limit, floor(ad_number(evaluator, slot, NAME("TotalMemory"), 0) *
                                  ad_number(evaluator, slot, NAME("Cpus"), 0) /
                                  ad_number(evaluator, slot, NAME("TotalCpus"), INFINITY)));
    else if (expr_kind(request) == EXPR_LITERAL)
        value_to_number(expr_literal(request), &limit);
    limit *= MEBIBYTE;
    return limit > 0 && limit < (double)G_MAXINT64 ? (gint64)limit : G_MAXINT64;
}

static void blame_machine(Starter *starter, const char *unseen)
{
    if (slot_is_for_local_job(starter->slot.ad))
        return;
    starter->notes.may_start_elsewhere = true;
    g_strlcpy(starter->notes.unseen, unseen, sizeof starter->notes.unseen);
    claim_file_write_notes(STARTER_CLAIM_FILE, &starter->notes, NULL);
}

/* Gives a descriptor to keep while the job runs, or -1. */
static int prepare_machine(Starter *starter, Launch *launch, GError **error)
{
    ClaimNotes *notes = &starter->notes;
    notes->tag = launch->tag = job_tag_new();
    notes->user = launch->uid;
    notes->group = launch->gid;
    g_strlcpy(notes->owner, launch->user, sizeof notes->owner);
    g_strlcpy(notes->scratch, starter->scratch, sizeof notes->scratch);
    g_strlcpy(notes->cgroup, starter->cgroup != NULL ? starter->cgroup : "", sizeof notes->cgroup);
    if (!claim_file_write_notes(STARTER_CLAIM_FILE, notes, error))
        return -1;
    return scratch_create(starter->scratch, launch->uid, launch->gid, starter->job.ad, starter->slot.ad,
                          launch->links, error);
}

/* A job that exits just before the kill has run to its end. A machine that shuts down signals the job and its
 * starter at once, and that is no end. */
static bool was_stopped(const Starter *starter)
{
    return starter->asked_to_stop ||
           (WIFSIGNALED(starter->status) && (starter->killed || starter->stop_at == 0));
}

/* Returns whether the next step may follow. */
static bool take_step(Starter *starter, const Launch *launch, JobStep step)
{
    starter->step = step;
    starter->spawn = spawn_begin(launch, step, step == STEP_RUN_COMMAND ? starter->cgroup : NULL,
                                 &starter->leader, &starter->failure);
    if (starter->spawn == NULL)
        return false;
    if (starter->suspended)
        starter_signal_job(starter, SIGSTOP);
    starter_watch(starter);
    INVARIANT(starter->leader == 0);
    spawn_end(g_steal_pointer(&starter->spawn), &starter->detail,
              starter->failure == NULL ? &starter->failure : NULL);
    if (starter->detail.unseen > 0) {
        g_autofree char *unseen = g_strndup(starter->detail.object, starter->detail.unseen);
        blame_machine(starter, unseen);
    }
    return starter->failure == NULL && !was_stopped(starter);
}

static bool copy_files(Starter *starter, const Launch *launch, JobStep step)
{
    if (!take_step(starter, launch, step))
        return false;
    if (starter->status != 0)
        g_set_error_literal(&starter->failure, HOLD_ERROR,
                            step == STEP_COPY_INPUT ? HOLD_CANNOT_COPY_INPUT : HOLD_CANNOT_COPY_OUTPUT,
                            "the process that copied the job's files was killed");
    return starter->failure == NULL;
}

static bool run_command(Starter *starter, const Launch *launch)
{
    double allowed =
        starter_seconds_of(starter, NAME("AllowedExecuteDuration"), &starter->job, &starter->slot, 0);
    double wait = fmax(0, difftime(launch->deferral_time, time(NULL)));
    starter->allowed_seconds = allowed;
    starter->overdue_at = allowed > 0 ? system_clock() + wait + allowed : INFINITY;
    if (starter->cgroup != NULL && !cgroup_create(starter->cgroup, starter->memory_limit, &starter->failure))
        return false;
    bool ended = take_step(starter, launch, STEP_RUN_COMMAND);
    /* To HTCondor, a command that the system refuses to run has begun too. */
    starter->has_begun |= ended || starter->detail.code == HOLD_CANNOT_START;
    starter->overdue_at = INFINITY;
    if (starter->cgroup != NULL && cgroup_ran_out_of_memory(starter->cgroup))
        starter_fail_for_memory(starter);
    return ended && starter->failure == NULL;
}

static void keep_scratch(Starter *starter)
{
    g_autoptr(GError) failure = g_steal_pointer(&starter->failure);
    g_set_error(&starter->failure, HOLD_ERROR, HOLD_CANNOT_COPY_OUTPUT,
                "the job's output is kept in %s on %s: %s", starter->scratch, g_get_host_name(),
                failure->message);
    *starter->notes.scratch = '\0';
    claim_file_write_notes(STARTER_CLAIM_FILE, &starter->notes, NULL);
}

static void copy_output(Starter *starter, const Launch *launch)
{
    int status = starter->status;
    Transfer *transfer = launch->transfer;
    bool succeeded = WIFEXITED(status) && WEXITSTATUS(status) == transfer->success_code;
    if (transfer->only_on_success && !succeeded && !transfer_drop_files(transfer))
        return;
    if (copy_files(starter, launch, STEP_COPY_OUTPUT))
        starter->status = status;
    else if (starter->failure != NULL && !starter->detail.copied_all)
        keep_scratch(starter);
}

static void take_steps(Starter *starter, Launch *launch, int scratch)
{
    starter->own_cpu_before = own_cpu_seconds();
    starter->started = system_clock();
    starter->overdue_at = starter->retire_at = starter->stop_at = starter->kill_at = INFINITY;
    starter->measure_at = starter->started + TICK_SECONDS;
    starter->owes_report = value_is_true(ad_literal(starter->slot.ad, NAME("WantsStartReport")));
    starter->memory_requested = requests_memory(starter);
    starter->memory_limit = memory_limit(starter);
    launch->borrows_memory = !starter->memory_requested;
    if (launch->transfer == NULL) {
        run_command(starter, launch);
    } else if (copy_files(starter, launch, STEP_COPY_INPUT)) {
        launch_note_received(launch, scratch);
        if (run_command(starter, launch))
            copy_output(starter, launch);
    }
}

void starter_run_job(Starter *starter)
{
    g_autoptr(Launch) launch = launch_new(starter->evaluator, starter->job.ad, starter->slot.ad,
                                          starter->scratch, &starter->failure);
    if (launch == NULL)
        return;
    int scratch = prepare_machine(starter, launch, &starter->failure);
    if (scratch < 0) {
        blame_machine(starter, "");
        return;
    }
    take_steps(starter, launch, scratch);
    close(scratch);
}

static Haggle__AdList *pack_usage(const Starter *starter)
{
    AdBuilder *builder = ad_builder_new(NULL);
    ad_builder_set(builder, NAME("RemoteUserCpu"), value_real(seconds_in(starter->user_cpu)));
    ad_builder_set(builder, NAME("RemoteSysCpu"), value_real(seconds_in(starter->system_cpu)));
    if (starter->memory_peak > 0)
        ad_builder_set(builder, NAME("MemoryUsage"),
                       value_integer((int64_t)ceil((double)starter->memory_peak / MEBIBYTE)));
    g_autoptr(ConstAd) ad = ad_builder_end(builder);
    return ad_list_pack(&ad, 1);
}

bool starter_write_end(const Starter *starter, guint64 claim, GError **error)
{
    g_autoptr(Haggle__AdList) usage = pack_usage(starter);
    g_autofree char *reason = NULL;
    Haggle__Finish end = HAGGLE__FINISH__INIT;
    end.claim = claim;
    end.usage = usage;
    end.never_began = !starter->has_begun;
    if (starter->failure != NULL) {
        end.outcome = HAGGLE__FINISH__OUTCOME__FAILED;
        end.code = starter->failure->domain == HOLD_ERROR ? starter->failure->code : HOLD_CANNOT_START;
        end.subcode = starter->detail.cause;
        end.reason = reason =
            g_utf8_make_valid(starter->failure->message, (gssize)strnlen(starter->failure->message, 1000));
    } else if (was_stopped(starter)) {
        end.outcome = HAGGLE__FINISH__OUTCOME__STOPPED;
        end.blameless = !starter->signalled;
        end.reason = starter->signalled ? "its starter was sent a signal to stop"
                                        : "its worker stopped, or lost the server";
    } else if (WIFEXITED(starter->status)) {
        end.outcome = HAGGLE__FINISH__OUTCOME__EXITED;
        end.code = WEXITSTATUS(starter->status);
    } else {
        end.outcome = HAGGLE__FINISH__OUTCOME__SIGNALED;
        end.code = WTERMSIG(starter->status);
    }
    return claim_file_write_end(STARTER_CLAIM_FILE, &end, error);
}
