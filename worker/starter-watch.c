/* While a step runs: the worker's orders, the job's deadlines and its memory. */
#include "classad/invariant.h"
#include "classad/signals.h"
#include "worker/processes.h"
#include "worker/starter-private.h"
#include "worker/system.h"

#include <math.h>
#include <poll.h>
#include <sys/resource.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

static const double NOTE_SECONDS = 2;
/* Measuring memory takes at most this share of a CPU. */
static const double MEASURING_SHARE = 0.01;

double starter_seconds_of(Starter *starter, const Name *name, const Scope *my, const Scope *target,
                          double fallback)
{
    value_to_number(evaluate_attribute(starter->evaluator, name, my, target), &fallback);
    return fallback;
}

/* A time that the machine grants and the job may shorten. */
static double granted_seconds(Starter *starter, const Name *of_slot, const Name *of_job)
{
    evaluator_set_now(starter->evaluator, time(NULL));
    return fmin(starter_seconds_of(starter, of_slot, &starter->slot, &starter->job, 0),
                starter_seconds_of(starter, of_job, &starter->job, &starter->slot, INFINITY));
}

void starter_signal_job(const Starter *starter, int signal)
{
    /* The group is signalled as one, so that a fork cannot outrun the signal. The leader may not have made
     * it yet, and is then among the others. */
    bool grouped = starter->leader != 0 && kill(-starter->leader, signal) == 0;
    descendants_signal(signal, grouped ? starter->leader : 0);
}

static void set_suspended(Starter *starter, bool suspended)
{
    if (starter->suspended != suspended)
        starter_signal_job(starter, suspended ? SIGSTOP : SIGCONT);
    starter->suspended = suspended;
}

static void ask_to_stop(Starter *starter, double now)
{
    starter->asked_to_stop = true;
    int signal = starter->stop_signal > 0
                     ? starter->stop_signal
                     : signal_number(ad_string(starter->evaluator, starter->job.ad, NAME("KillSig"), ""));
    starter_signal_job(starter, signal > 0 ? signal : SIGTERM);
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

Haggle__Claim *starter_read_order(GInputStream *orders, GError **error)
{
    size_t length = 0;
    if (!message_read_length(orders, &length, error))
        return NULL;
    return message_read(orders, &haggle__claim__descriptor, length, error);
}

static void take_order(Starter *starter)
{
    g_autoptr(Haggle__Claim) order = starter_read_order(starter->orders, NULL);
    if (order != NULL && *order->signal != '\0')
        starter->stop_signal = signal_number(order->signal);
    obey(starter, order != NULL ? order->state : HAGGLE__CLAIM__STATE__ENDED);
    if (order == NULL)
        starter->orders = NULL;
}

bool starter_take_signals(int signals)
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

void starter_fail_for_memory(Starter *starter)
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
        starter_fail_for_memory(starter);
    double spent = floor(own_cpu_seconds() - starter->own_cpu_before);
    double affordable_at = starter->started + spent / MEASURING_SHARE;
    starter->measure_at = fmax(now + TICK_SECONDS, affordable_at);
}

bool starter_tell_worker(StarterNews news)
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
        starter_tell_worker(STARTER_JOB_HAS_BEGUN);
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
        starter_signal_job(starter, SIGKILL);
        return now + TICK_SECONDS;
    }
    return fmin(fmin(kill_at, starter->measure_at), now < stop_at ? stop_at : INFINITY);
}

void starter_watch(Starter *starter)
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
        if (events[0].revents != 0 && starter_take_signals(starter->signals)) {
            starter->signalled = true;
            obey(starter, HAGGLE__CLAIM__STATE__STOP);
        }
        if (events[1].revents != 0)
            take_order(starter);
    }
}
