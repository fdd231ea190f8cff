#include "worker/starter.h"

#include "collector/rpc/ad-list.h"
#include "submit/signals.h"
#include "worker/cgroup.h"
#include "worker/launch.h"
#include "worker/lease.h"
#include "worker/mark.h"
#include "worker/processes.h"
#include "worker/record.h"
#include "worker/scratch.h"
#include "worker/system.h"

#include <fcntl.h>
#include <gio/gunixinputstream.h>
#include <math.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Haggle__Claim, message_free)

static const double MEBIBYTE = 1024 * 1024;
static const double TICK_SECONDS = 0.2;
/* Measuring memory takes at most this share of a CPU. */
static const double MEASURING_SHARE = 0.01;

typedef struct {
    Evaluator *evaluator;
    Scope job, slot;
    const char *scratch, *cgroup;
    RecordNotes notes;
    const Lease *lease;
    GInputStream *orders; /* NULL once the worker is gone */
    int signals;

    GPid leader; /* 0 once it has ended */
    int status;  /* the leader's */
    bool suspended;
    bool signalled;     /* the keeper itself, perhaps by its job */
    bool asked_to_stop; /* before the leader ended */
    bool killed;        /* likewise */
    GError *failure;    /* why the job is to be held */

    /* On system_clock(). */
    double started, overdue_at, stop_at, kill_at, measure_at;
    double allowed_seconds;
    gint64 memory_limit, memory_peak;
    bool memory_requested;
} Keeper;

static double seconds_of(Keeper *keeper, const Name *name, const Scope *my, const Scope *target,
                         double fallback)
{
    value_to_number(evaluate_attribute(keeper->evaluator, name, my, target), &fallback);
    return fallback;
}

/* A time that the machine grants and the job may shorten. */
static double granted_seconds(Keeper *keeper, const Name *of_slot, const Name *of_job)
{
    evaluator_set_now(keeper->evaluator, time(NULL));
    return fmin(seconds_of(keeper, of_slot, &keeper->slot, &keeper->job, 0),
                seconds_of(keeper, of_job, &keeper->job, &keeper->slot, INFINITY));
}

static void signal_job(const Keeper *keeper, int signal)
{
    /* The group is signalled as one, so that a fork cannot outrun the signal. The leader may not have made
     * it yet, and is then among the others. */
    bool grouped = keeper->leader != 0 && kill(-keeper->leader, signal) == 0;
    descendants_signal(signal, grouped ? keeper->leader : 0);
}

static void set_suspended(Keeper *keeper, bool suspended)
{
    if (keeper->suspended != suspended)
        signal_job(keeper, suspended ? SIGSTOP : SIGCONT);
    keeper->suspended = suspended;
}

static void ask_to_stop(Keeper *keeper, double now)
{
    keeper->asked_to_stop = true;
    int signal = signal_number(ad_string(keeper->evaluator, keeper->job.ad, NAME("KillSig"), ""));
    signal_job(keeper, signal > 0 ? signal : SIGTERM);
    set_suspended(keeper, false);
    double grace = granted_seconds(keeper, NAME("MachineMaxVacateTime"), NAME("JobMaxVacateTime"));
    keeper->kill_at = fmin(keeper->kill_at, now + grace);
}

static void obey(Keeper *keeper, Haggle__Claim__State state)
{
    switch (state) {
    case HAGGLE__CLAIM__STATE__RUN:
    case HAGGLE__CLAIM__STATE__SUSPEND:
        set_suspended(keeper, state == HAGGLE__CLAIM__STATE__SUSPEND && !keeper->asked_to_stop);
        break;
    case HAGGLE__CLAIM__STATE__RETIRE: {
        const Name *retirement = NAME("MaxJobRetirementTime");
        double granted = keeper->suspended ? 0 : granted_seconds(keeper, retirement, retirement);
        keeper->stop_at = fmin(keeper->stop_at, keeper->started + granted);
        break;
    }
    case HAGGLE__CLAIM__STATE__STOP:
        keeper->stop_at = 0;
        break;
    default:
        keeper->kill_at = 0;
    }
}

static Haggle__Claim *read_order(GInputStream *orders, GError **error)
{
    size_t length = 0;
    if (!message_read_length(orders, &length, error))
        return NULL;
    return message_read(orders, &haggle__claim__descriptor, length, error);
}

static void take_order(Keeper *keeper)
{
    g_autoptr(Haggle__Claim) order = read_order(keeper->orders, NULL);
    obey(keeper, order != NULL ? order->state : HAGGLE__CLAIM__STATE__ENDED);
    if (order == NULL)
        keeper->orders = NULL;
}

static void take_signal(Keeper *keeper)
{
    struct signalfd_siginfo signal;
    if (read(keeper->signals, &signal, sizeof signal) == sizeof signal && signal.ssi_signo != SIGCHLD) {
        keeper->signalled = true;
        obey(keeper, HAGGLE__CLAIM__STATE__STOP);
    }
}

/* Returns whether any process is left. */
static bool reap(Keeper *keeper)
{
    int status = 0;
    GPid child = 0;
    while ((child = waitpid(-1, &status, WNOHANG)) > 0) {
        if (child != keeper->leader)
            continue;
        keeper->leader = 0;
        keeper->status = status;
        /* A job ends with its command. One that is being stopped keeps the rest of its grace. */
        if (!keeper->asked_to_stop)
            keeper->kill_at = 0;
    }
    return child == 0;
}

static void fail_for_memory(Keeper *keeper)
{
    double limit = (double)keeper->memory_limit / MEBIBYTE;
    if (keeper->failure == NULL && keeper->memory_requested)
        g_set_error(&keeper->failure, HOLD_ERROR, HOLD_OUT_OF_MEMORY,
                    "the job used more memory than its RequestMemory of %.0f MiB", limit);
    else if (keeper->failure == NULL)
        g_set_error(
            &keeper->failure, HOLD_ERROR, HOLD_OUT_OF_MEMORY,
            "the job set no RequestMemory, and used more than the %.0f MiB of memory that go with its cores",
            limit);
    keeper->kill_at = 0;
}

static void measure_memory(Keeper *keeper, double now)
{
    gint64 used = descendants_memory(keeper->memory_limit);
    keeper->memory_peak = MAX(keeper->memory_peak, used);
    if (used > keeper->memory_limit)
        fail_for_memory(keeper);
    struct timespec spent;
    clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &spent);
    double affordable_at = keeper->started + (double)spent.tv_sec / MEASURING_SHARE;
    keeper->measure_at = fmax(now + TICK_SECONDS, affordable_at);
}

/* Does what is due, and returns when the next thing is. */
static double keep_time(Keeper *keeper, double now)
{
    if (now >= keeper->measure_at)
        measure_memory(keeper, now);
    bool running = keeper->leader != 0 && !keeper->asked_to_stop && !keeper->killed;
    if (running && now >= keeper->overdue_at && keeper->failure == NULL)
        g_set_error(&keeper->failure, HOLD_ERROR, HOLD_OUT_OF_TIME,
                    "the job ran longer than its AllowedExecuteDuration of %.0f seconds",
                    keeper->allowed_seconds);
    double stop_at = fmin(fmin(keeper->stop_at, keeper->overdue_at), keeper->lease->stop_at);
    if (running && now >= stop_at)
        ask_to_stop(keeper, now);
    double kill_at = fmin(keeper->kill_at, keeper->lease->kill_at);
    if (now >= kill_at) {
        keeper->killed |= keeper->leader != 0;
        signal_job(keeper, SIGKILL);
        return now + TICK_SECONDS;
    }
    return fmin(fmin(kill_at, keeper->measure_at), now < stop_at ? stop_at : INFINITY);
}

static void watch(Keeper *keeper)
{
    while (reap(keeper)) {
        double now = system_clock();
        /* poll() does not count the time that the machine sleeps. */
        double pause = fmin(keep_time(keeper, now) - now, TICK_SECONDS);
        struct pollfd events[] = {
            {.fd = keeper->signals, .events = POLLIN},
            {.fd = keeper->orders != NULL ? KEEPER_ORDERS : -1, .events = POLLIN},
        };
        poll(events, G_N_ELEMENTS(events), (int)ceil(fmax(pause, 0) * 1000));
        if (events[0].revents != 0)
            take_signal(keeper);
        if (events[1].revents != 0)
            take_order(keeper);
    }
}

/* The pool writes 1 where an ad has no request. */
static bool requests_memory(Keeper *keeper)
{
    const Ad *job = keeper->job.ad;
    const Expr *request = ad_lookup(job, NAME("RequestMemory"));
    const Expr *fallback = ad_lookup(job, NAME("DefaultRequestMemory"));
    if (request == NULL || (fallback != NULL && expr_equal(request, fallback)))
        return false;
    return expr_kind(request) != EXPR_LITERAL ||
           ad_number(keeper->evaluator, job, NAME("RequestMemory"), 0) > 1;
}

/* A request that is an expression says less than what the slot granted. */
static gint64 memory_limit(Keeper *keeper)
{
    Evaluator *evaluator = keeper->evaluator;
    const Ad *slot = keeper->slot.ad;
    double limit = ad_number(evaluator, slot, NAME("Memory"), 0);
    const Expr *request = ad_lookup(keeper->job.ad, NAME("RequestMemory"));
    if (!keeper->memory_requested)
        limit = fmax(limit, floor(ad_number(evaluator, slot, NAME("TotalMemory"), 0) *
                                  ad_number(evaluator, slot, NAME("Cpus"), 0) /
                                  ad_number(evaluator, slot, NAME("TotalCpus"), INFINITY)));
    else if (expr_kind(request) == EXPR_LITERAL)
        value_to_number(expr_literal(request), &limit);
    limit *= MEBIBYTE;
    return limit > 0 && limit < (double)G_MAXINT64 ? (gint64)limit : G_MAXINT64;
}

static void blame_machine(Keeper *keeper, const char *unseen)
{
    keeper->notes.may_start_elsewhere = true;
    g_strlcpy(keeper->notes.unseen, unseen, sizeof keeper->notes.unseen);
    record_write_notes(KEEPER_RECORD, &keeper->notes, NULL);
}

static bool prepare_machine(Keeper *keeper, Launch *launch, GError **error)
{
    RecordNotes *notes = &keeper->notes;
    notes->mark = launch->mark = mark_new();
    notes->user = launch->uid;
    notes->group = launch->gid;
    g_strlcpy(notes->owner, launch->user, sizeof notes->owner);
    g_strlcpy(notes->scratch, keeper->scratch, sizeof notes->scratch);
    g_strlcpy(notes->cgroup, keeper->cgroup != NULL ? keeper->cgroup : "", sizeof notes->cgroup);
    /* The scratch folder's descriptor lasts as long as the keeper. */
    return record_write_notes(KEEPER_RECORD, notes, error) &&
           scratch_create(keeper->scratch, launch->uid, launch->gid, keeper->job.ad, keeper->slot.ad,
                          error) >= 0;
}

static void run_job(Keeper *keeper)
{
    g_autoptr(Launch) launch =
        launch_new(keeper->evaluator, keeper->job.ad, keeper->slot.ad, keeper->scratch, &keeper->failure);
    if (launch == NULL)
        return;
    if (!prepare_machine(keeper, launch, &keeper->failure)) {
        blame_machine(keeper, "");
        return;
    }
    keeper->started = system_clock();
    double allowed = seconds_of(keeper, NAME("AllowedExecuteDuration"), &keeper->job, &keeper->slot, 0);
    double wait = fmax(0, difftime(launch->deferral_time, time(NULL)));
    keeper->allowed_seconds = allowed;
    keeper->overdue_at = allowed > 0 ? keeper->started + wait + allowed : INFINITY;
    keeper->stop_at = keeper->kill_at = INFINITY;
    keeper->measure_at = keeper->started + TICK_SECONDS;
    keeper->memory_requested = requests_memory(keeper);
    keeper->memory_limit = memory_limit(keeper);
    launch->borrows_memory = !keeper->memory_requested;

    int report = -1;
    if ((keeper->cgroup != NULL && !cgroup_create(keeper->cgroup, keeper->memory_limit, &keeper->failure)) ||
        !spawn_job(launch, keeper->cgroup, &keeper->leader, &report, &keeper->failure))
        return;
    watch(keeper);
    g_autofree char *unseen = NULL;
    spawn_succeeded(report, &unseen, keeper->failure == NULL ? &keeper->failure : NULL);
    if (unseen != NULL)
        blame_machine(keeper, unseen);
    if (keeper->cgroup != NULL && cgroup_ran_out_of_memory(keeper->cgroup))
        fail_for_memory(keeper);
}

static Value seconds_value(struct timeval time)
{
    return value_real((double)time.tv_sec + (double)time.tv_usec / 1e6);
}

static Haggle__AdList *pack_usage(const Keeper *keeper)
{
    struct rusage usage;
    getrusage(RUSAGE_CHILDREN, &usage);
    AdBuilder *builder = ad_builder_new(NULL);
    ad_builder_set(builder, NAME("RemoteUserCpu"), seconds_value(usage.ru_utime));
    ad_builder_set(builder, NAME("RemoteSysCpu"), seconds_value(usage.ru_stime));
    if (keeper->memory_peak > 0)
        ad_builder_set(builder, NAME("MemoryUsage"),
                       value_integer((int64_t)ceil((double)keeper->memory_peak / MEBIBYTE)));
    g_autoptr(ConstAd) ad = ad_builder_end(builder);
    return ad_list_pack(&ad, 1);
}

/* A job that exits just before the kill has run to its end. A machine that shuts down signals the job and its
 * keeper at once, and that is no end. */
static bool was_stopped(const Keeper *keeper)
{
    return keeper->asked_to_stop || (WIFSIGNALED(keeper->status) && (keeper->killed || keeper->stop_at == 0));
}

static bool record_end(const Keeper *keeper, guint64 claim, GError **error)
{
    g_autoptr(Haggle__AdList) usage = pack_usage(keeper);
    g_autofree char *reason = NULL;
    Haggle__Finish end = HAGGLE__FINISH__INIT;
    end.claim = claim;
    end.usage = usage;
    if (keeper->failure != NULL) {
        end.outcome = HAGGLE__FINISH__OUTCOME__FAILED;
        end.code = keeper->failure->domain == HOLD_ERROR ? keeper->failure->code : HOLD_CANNOT_START;
        end.reason = reason =
            g_utf8_make_valid(keeper->failure->message, (gssize)strnlen(keeper->failure->message, 1000));
    } else if (was_stopped(keeper)) {
        end.outcome = HAGGLE__FINISH__OUTCOME__STOPPED;
        end.blameless = !keeper->signalled;
        end.reason = keeper->signalled ? "its keeper was sent a signal to stop"
                                       : "its worker stopped, or lost the server";
    } else if (WIFEXITED(keeper->status)) {
        end.outcome = HAGGLE__FINISH__OUTCOME__EXITED;
        end.code = WEXITSTATUS(keeper->status);
    } else {
        end.outcome = HAGGLE__FINISH__OUTCOME__SIGNALED;
        end.code = WTERMSIG(keeper->status);
    }
    return record_write_end(KEEPER_RECORD, &end, error);
}

/* Leaves the worker's session, so that what kills the worker's process group spares the one that cleans up.
 * Returns a descriptor on which signals arrive. */
static int stand_apart(void)
{
    setsid();
    prctl(PR_SET_NAME, "haggle-keeper");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    for (int descriptor = KEEPER_ORDERS; descriptor <= KEEPER_LEASE; descriptor++)
        fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    (void)signal(SIGCHLD, SIG_DFL);
    (void)signal(SIGHUP, SIG_IGN);
    return signalfd(-1, &signals, SFD_CLOEXEC);
}

bool keeper_run(const char *scratch, const char *cgroup, GError **error)
{
    Keeper keeper = {.scratch = scratch,
                     .cgroup = cgroup,
                     .signals = stand_apart(),
                     .lease = lease_open(KEEPER_LEASE, error)};
    g_autoptr(GInputStream) orders = keeper.orders = g_unix_input_stream_new(KEEPER_ORDERS, FALSE);
    g_autoptr(Haggle__Claim) claim = keeper.lease != NULL ? read_order(orders, error) : NULL;
    g_autoptr(GPtrArray) ads = ad_array_new();
    if (claim == NULL || !ad_list_unpack(claim->ads, ads, error))
        return false;
    g_assert(ads->len == 2);
    g_autoptr(Evaluator) evaluator = evaluator_new(time(NULL));
    keeper.evaluator = evaluator;
    keeper.slot.ad = ads->pdata[0];
    keeper.job.ad = ads->pdata[1];

    run_job(&keeper);
    bool recorded = record_end(&keeper, claim->id, error);
    g_clear_error(&keeper.failure);
    if (cgroup != NULL)
        cgroup_remove(cgroup);
    scratch_remove(keeper.notes.scratch, keeper.notes.user, keeper.notes.group);
    return recorded;
}
