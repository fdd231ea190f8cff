/* Data. The job's first process (its leader), and the times at which the job is overdue, is to be asked to
 * stop, and is to be killed. The lease, which the worker renews, has two more such times.
 *
 * What holds:
 *  - The starter is a subreaper, so every process of the job stays its descendant, and the job is over
 *    exactly when it has no child left. Only then is the end written.
 *  - The claim's file names the scratch folder, the cgroup and the job's tag before any of them exists, so
 *    the worker or the cleaner can undo them if the starter is killed.
 *  - Orders only bring those times forward. Losing the worker counts as an order to kill.
 *  - A job's steps (copying its input, its command, copying its output) each have a leader, one at a time.
 *    Orders hold across them, but preemption does not cut short the copying of the output.
 *  - Output that could not be copied stays in the scratch folder, which the claim's file then stops naming.
 *  - A job that has been asked to stop is not suspended, so it can use its grace.
 *  - Each job has a new Starter, so nothing of one bears on the next.
 *
 * Cost. With a job, it wakes at least every TICK_SECONDS. Measuring memory reads /proc, and is put off
 * so as to keep within MEASURING_SHARE. */
#include "worker/starter.h"

#include "classad/invariant.h"
#include "classad/literal.h"
#include "classad/signals.h"
#include "collector/rpc/ad-list.h"
#include "worker/cgroup.h"
#include "worker/claim-file.h"
#include "worker/job-tag.h"
#include "worker/lease.h"
#include "worker/processes.h"
#include "worker/scratch.h"
#include "worker/spawn.h"
#include "worker/system.h"

#include <fcntl.h>
#include <gio/gunixinputstream.h>
#include <math.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/time.h>
#include <sys/wait.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(Haggle__Claim, message_free)

static const double MEBIBYTE = 1024 * 1024;
static const double TICK_SECONDS = 0.2;
static const double NOTE_SECONDS = 2;
/* Measuring memory takes at most this share of a CPU. */
static const double MEASURING_SHARE = 0.01;

typedef struct {
    Evaluator *evaluator;
    Scope job, slot;
    const char *scratch, *cgroup;
    ClaimNotes notes;
    const Lease *lease;
    GInputStream *orders; /* NULL once the worker is gone */
    int signals;

    JobStep step;
    Spawn *spawn;
    GPid leader;     /* 0 once it has ended */
    int status;      /* the leader's */
    int stop_signal; /* that the order to stop named, or 0 */
    bool suspended;
    bool has_begun;      /* its command */
    bool owes_report;    /* of that, to the worker */
    bool signalled;      /* the starter itself, perhaps by its job */
    bool asked_to_stop;  /* before the leader ended */
    bool killed;         /* likewise */
    GError *failure;     /* why the job is to be held */
    ChildFailure detail; /* of that, if a leader told of it */

    /* On system_clock(). */
    double started, overdue_at, retire_at, stop_at, kill_at, measure_at, note_at;
    double allowed_seconds;
    gint64 memory_limit, memory_peak;
    bool memory_requested;

    struct timeval user_cpu, system_cpu; /* of the processes that have been reaped */
    double own_cpu_before;               /* the seconds that the starter had used by `started` */
} Starter;

static double seconds_of(Starter *starter, const Name *name, const Scope *my, const Scope *target,
                         double fallback)
{
    value_to_number(evaluate_attribute(starter->evaluator, name, my, target), &fallback);
    return fallback;
}

/* A time that the machine grants and the job may shorten. */
static double granted_seconds(Starter *starter, const Name *of_slot, const Name *of_job)
{
    evaluator_set_now(starter->evaluator, time(NULL));
    return fmin(seconds_of(starter, of_slot, &starter->slot, &starter->job, 0),
                seconds_of(starter, of_job, &starter->job, &starter->slot, INFINITY));
}

static void signal_job(const Starter *starter, int signal)
{
    /* The group is signalled as one, so that a fork cannot outrun the signal. The leader may not have made
     * it yet, and is then among the others. */
    bool grouped = starter->leader != 0 && kill(-starter->leader, signal) == 0;
    descendants_signal(signal, grouped ? starter->leader : 0);
}

static void set_suspended(Starter *starter, bool suspended)
{
    if (starter->suspended != suspended)
        signal_job(starter, suspended ? SIGSTOP : SIGCONT);
    starter->suspended = suspended;
}

static void ask_to_stop(Starter *starter, double now)
{
    starter->asked_to_stop = true;
    int signal = starter->stop_signal > 0
                     ? starter->stop_signal
                     : signal_number(ad_string(starter->evaluator, starter->job.ad, NAME("KillSig"), ""));
    signal_job(starter, signal > 0 ? signal : SIGTERM);
    set_suspended(starter, false);
    double grace = granted_seconds(starter, NAME("MachineMaxVacateTime"), NAME("JobMaxVacateTime"));
    starter->kill_at = fmin(starter->kill_at, now + grace);
}

static void obey(Starter *starter, Haggle__Claim__State state)
{
    switch (state) {
    case HAGGLE__CLAIM__STATE__RUN:
    case HAGGLE__CLAIM__STATE__SUSPEND:
        set_suspended(starter, state == HAGGLE__CLAIM__STATE__SUSPEND && !starter->asked_to_stop);
        break;
    case HAGGLE__CLAIM__STATE__RETIRE: {
        const Name *retirement = NAME("MaxJobRetirementTime");
        double granted = starter->suspended ? 0 : granted_seconds(starter, retirement, retirement);
        starter->retire_at = fmin(starter->retire_at, starter->started + granted);
        break;
    }
    case HAGGLE__CLAIM__STATE__STOP:
        starter->stop_at = 0;
        break;
    default:
        starter->kill_at = 0;
    }
}

static Haggle__Claim *read_order(GInputStream *orders, GError **error)
{
    size_t length = 0;
    if (!message_read_length(orders, &length, error))
        return NULL;
    return message_read(orders, &haggle__claim__descriptor, length, error);
}

static void take_order(Starter *starter)
{
    g_autoptr(Haggle__Claim) order = read_order(starter->orders, NULL);
    if (order != NULL && *order->signal != '\0')
        starter->stop_signal = signal_number(order->signal);
    obey(starter, order != NULL ? order->state : HAGGLE__CLAIM__STATE__ENDED);
    if (order == NULL)
        starter->orders = NULL;
}

/* Returns whether any that had arrived was a signal to stop. */
static bool take_signals(int signals)
{
    struct signalfd_siginfo signal;
    bool stop = false;
    while (read(signals, &signal, sizeof signal) == sizeof signal)
        stop |= signal.ssi_signo != SIGCHLD;
    return stop;
}

/* Returns whether any process is left. */
static bool reap(Starter *starter)
{
    int status = 0;
    GPid child = 0;
    struct rusage usage;
    while ((child = wait4(-1, &status, WNOHANG, &usage)) > 0) {
        if (starter->step == STEP_RUN_COMMAND) {
            timeradd(&starter->user_cpu, &usage.ru_utime, &starter->user_cpu);
            timeradd(&starter->system_cpu, &usage.ru_stime, &starter->system_cpu);
        }
        if (child != starter->leader)
            continue;
        starter->leader = 0;
        starter->status = status;
    }
    return child == 0;
}

static void fail_for_memory(Starter *starter)
{
    double limit = (double)starter->memory_limit / MEBIBYTE;
    if (starter->failure == NULL && starter->memory_requested)
        g_set_error(&starter->failure, HOLD_ERROR, HOLD_OUT_OF_MEMORY,
                    "the job used more memory than its RequestMemory of %.0f MiB", limit);
    else if (starter->failure == NULL)
        g_set_error(
            &starter->failure, HOLD_ERROR, HOLD_OUT_OF_MEMORY,
            "the job set no RequestMemory, and used more than the %.0f MiB of memory that go with its cores",
            limit);
    starter->kill_at = 0;
}

static double own_cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static double seconds_in(struct timeval time)
{
    return (double)time.tv_sec + (double)time.tv_usec / 1e6;
}

/* For the worker to report. */
static void note_usage(Starter *starter, double now)
{
    double user = seconds_in(starter->user_cpu), system = seconds_in(starter->system_cpu);
    descendants_add_cpu(&user, &system);
    guint32 memory = (guint32)ceil((double)starter->memory_peak / MEBIBYTE);
    claim_file_write_usage(STARTER_CLAIM_FILE, (ClaimUsage){memory, (guint32)user, (guint32)system});
    starter->note_at = now + NOTE_SECONDS;
}

static void measure_memory(Starter *starter, double now)
{
    gint64 used = spawn_is_pending(starter->spawn) ? 0 : descendants_memory(starter->memory_limit);
    starter->memory_peak = MAX(starter->memory_peak, used);
    if (now >= starter->note_at && starter->has_begun && starter->step == STEP_RUN_COMMAND)
        note_usage(starter, now);
    if (used > starter->memory_limit)
        fail_for_memory(starter);
    double spent = floor(own_cpu_seconds() - starter->own_cpu_before);
    double affordable_at = starter->started + spent / MEASURING_SHARE;
    starter->measure_at = fmax(now + TICK_SECONDS, affordable_at);
}

static bool tell_worker(StarterNews news)
{
    return send(STARTER_ORDERS, &(char){(char)news}, 1, MSG_NOSIGNAL) == 1;
}

/* A job that ends within its first tick costs no report, since its end says as much. */
static void note_beginning(Starter *starter, double now)
{
    if (!starter->has_begun && starter->step == STEP_RUN_COMMAND && !starter->asked_to_stop &&
        !starter->killed)
        starter->has_begun = spawn_has_succeeded(starter->spawn);
    if (starter->has_begun && starter->owes_report && now >= starter->started + TICK_SECONDS) {
        starter->owes_report = false;
        tell_worker(STARTER_JOB_HAS_BEGUN);
    }
}

/* Does what is due, and returns when the next thing is. */
static double keep_time(Starter *starter, double now)
{
    note_beginning(starter, now);
    if (now >= starter->measure_at)
        measure_memory(starter, now);
    bool running = starter->leader != 0 && !starter->asked_to_stop && !starter->killed;
    if (running && now >= starter->overdue_at && starter->failure == NULL)
        g_set_error(&starter->failure, HOLD_ERROR, HOLD_OUT_OF_TIME,
                    "the job ran longer than its AllowedExecuteDuration of %.0f seconds",
                    starter->allowed_seconds);
    double stop_at = fmin(fmin(starter->stop_at, starter->overdue_at), starter->lease->stop_at);
    if (starter->step != STEP_COPY_OUTPUT)
        stop_at = fmin(stop_at, starter->retire_at);
    if (running && now >= stop_at)
        ask_to_stop(starter, now);
    double kill_at = fmin(starter->kill_at, starter->lease->kill_at);
    /* A job ends with its command. One that is being stopped keeps the rest of its grace. */
    if (now >= kill_at || (starter->leader == 0 && !starter->asked_to_stop)) {
        starter->killed |= starter->leader != 0;
        signal_job(starter, SIGKILL);
        return now + TICK_SECONDS;
    }
    return fmin(fmin(kill_at, starter->measure_at), now < stop_at ? stop_at : INFINITY);
}

static void watch(Starter *starter)
{
    while (reap(starter)) {
        INVARIANT(!(starter->asked_to_stop && starter->suspended));
        double now = system_clock();
        /* poll() does not count the time that the machine sleeps. */
        double pause = fmin(keep_time(starter, now) - now, TICK_SECONDS);
        struct pollfd events[] = {
            {.fd = starter->signals, .events = POLLIN},
            {.fd = starter->orders != NULL ? STARTER_ORDERS : -1, .events = POLLIN},
        };
        poll(events, G_N_ELEMENTS(events), (int)ceil(fmax(pause, 0) * 1000));
        if (events[0].revents != 0 && take_signals(starter->signals)) {
            starter->signalled = true;
            obey(starter, HAGGLE__CLAIM__STATE__STOP);
        }
        if (events[1].revents != 0)
            take_order(starter);
    }
}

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
        signal_job(starter, SIGSTOP);
    watch(starter);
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
    double allowed = seconds_of(starter, NAME("AllowedExecuteDuration"), &starter->job, &starter->slot, 0);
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
        fail_for_memory(starter);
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
    const Transfer *transfer = launch->transfer;
    if (transfer->only_on_success && !(WIFEXITED(status) && WEXITSTATUS(status) == transfer->success_code))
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
        transfer_note_received(launch->transfer, scratch);
        if (run_command(starter, launch))
            copy_output(starter, launch);
    }
}

static void run_job(Starter *starter)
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

static bool write_end(const Starter *starter, guint64 claim, GError **error)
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

/* Leaves the worker's session, so that what kills the worker's process group spares the one that cleans up.
 * Returns a descriptor on which signals arrive. */
static int stand_apart(void)
{
    setsid();
    prctl(PR_SET_NAME, "haggle-starter");
    prctl(PR_SET_CHILD_SUBREAPER, 1);
    for (int descriptor = STARTER_ORDERS; descriptor <= STARTER_LEASE; descriptor++)
        fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    sigset_t signals;
    sigemptyset(&signals);
    sigaddset(&signals, SIGCHLD);
    sigaddset(&signals, SIGTERM);
    sigaddset(&signals, SIGINT);
    sigprocmask(SIG_BLOCK, &signals, NULL);
    (void)signal(SIGCHLD, SIG_DFL);
    (void)signal(SIGHUP, SIG_IGN);
    return signalfd(-1, &signals, SFD_CLOEXEC | SFD_NONBLOCK);
}

/* `ads` has the last claim's, and gets this one's. Those go only then, so that their names stay interned. */
static bool serve_claim(Starter *starter, const Haggle__Claim *claim, ExprCache *expressions, GPtrArray *ads,
                        GError **error)
{
    guint old = ads->len;
    if (!ad_list_unpack_cached(claim->ads, expressions, ads, error))
        return false;
    g_ptr_array_remove_range(ads, 0, old);
    g_assert(ads->len == 2);
    g_autoptr(Evaluator) evaluator = evaluator_new(time(NULL));
    starter->evaluator = evaluator;
    starter->slot.ad = ads->pdata[0];
    starter->job.ad = ads->pdata[1];

    run_job(starter);
    bool recorded = write_end(starter, claim->id, error);
    g_clear_error(&starter->failure);
    if (starter->cgroup != NULL)
        cgroup_remove(starter->cgroup);
    scratch_remove(starter->notes.scratch, starter->notes.user, starter->notes.group);
    return recorded;
}

/* NULL if the starter is to end. Orders that came too late for the last job are passed over. */
static Haggle__Claim *await_claim(GInputStream *orders, int signals)
{
    for (;;) {
        struct pollfd events[] = {{.fd = signals, .events = POLLIN},
                                  {.fd = STARTER_ORDERS, .events = POLLIN}};
        poll(events, G_N_ELEMENTS(events), -1);
        if (events[0].revents != 0 && take_signals(signals))
            return NULL;
        if (events[1].revents == 0)
            continue;
        g_autoptr(Haggle__Claim) order = read_order(orders, NULL);
        if (order == NULL || order->ads != NULL)
            return g_steal_pointer(&order);
    }
}

bool starter_run(const char *scratch_base, const char *cgroup_base, GError **error)
{
    int signals = stand_apart();
    const Lease *lease = lease_open(STARTER_LEASE, error);
    g_autoptr(GInputStream) orders = g_unix_input_stream_new(STARTER_ORDERS, FALSE);
    ExprCache *expressions = expr_cache_new();
    g_autoptr(GPtrArray) ads = ad_array_new();
    bool sound = lease != NULL;
    for (bool ready = sound; ready;) {
        g_autoptr(Haggle__Claim) claim = await_claim(orders, signals);
        if (claim == NULL)
            break;
        /* Short, since jobs make sockets in the folder, and not to be guessed, since anyone may write beside
         * it. */
        g_autofree char *name = g_strdup_printf("haggle-job-%016" G_GINT64_MODIFIER "x", system_random());
        g_autofree char *scratch = g_build_filename(scratch_base, name, NULL);
        g_autofree char *cgroup = cgroup_base != NULL ? g_build_filename(cgroup_base, name, NULL) : NULL;
        Starter starter = {
            .scratch = scratch, .cgroup = cgroup, .lease = lease, .orders = orders, .signals = signals};
        sound = serve_claim(&starter, claim, expressions, ads, error);
        /* A signal that the job sent as it ended must not cost the next job its start. */
        ready = sound && !starter.signalled && !take_signals(signals) && tell_worker(STARTER_IS_READY);
    }
    expr_cache_free(expressions);
    return sound;
}
