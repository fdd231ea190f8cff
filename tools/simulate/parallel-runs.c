/* The first configuration runs here, and each other in a child process: threads would contend for the
 * reference counts of the ads that they share. */
#include "tools/simulate/parallel-runs.h"

#include "simulator/daemon-knobs.h"
#include "tools/command/command.h"
#include "tools/output/duration.h"
#include "tools/output/output.h"
#include "tools/output/phrases.h"
#include "tools/output/progress.h"
#include "tools/output/terminal.h"
#include "tools/simulate/switch-modes.h"
#include "tools/source/snapshot.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdatomic.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_RUNS = 26, /* they are named A to Z */
    /* No run is further ahead of another than this, so that after Ctrl-C they soon meet. */
    LEAD_SECONDS = 4 * 3600,
    NAP_MICROSECONDS = 1000,
    DRAW_MICROSECONDS = 100000,
    BAR_COLUMNS = 24,
};

/* In memory that the processes share. */
typedef struct {
    _Atomic int64_t stop; /* NEVER until Ctrl-C */
    _Atomic bool failed;
    /* Under --compare, runs fail alike, so only the first child's message is told, and by the parent. */
    atomic_flag has_fault;
    char fault[1024];
    struct {
        /* The time that it is moving to; NEVER once it has ended. Each has a cache line of its own. */
        _Alignas(64) _Atomic int64_t next;
    } runs[MAX_RUNS];
} SharedProgress;

typedef struct {
    pid_t pid;
    FILE *results;
} RunProcess;

typedef struct {
    const ParallelRuns *runs;
    SharedProgress *shared;
    guint count, place;
    RunProcess children[MAX_RUNS];
    int64_t began, next_draw;
    int64_t free_until; /* it need not look at the others before this time */
    GString *line;
} RunState;

static volatile sig_atomic_t interrupted;

static void note_interrupt(G_GNUC_UNUSED int signal_number)
{
    interrupted = 1;
}

static void draw_progress(RunState *runner, int64_t now, double done)
{
    int64_t clock = g_get_monotonic_time();
    if (clock < runner->next_draw)
        return;
    runner->next_draw = clock + DRAW_MICROSECONDS;
    g_autoptr(GString) text = g_string_new("[");
    for (int i = 0; i < BAR_COLUMNS; i++)
        g_string_append_c(text, i < done * BAR_COLUMNS ? '#' : '.');
    g_string_append_printf(text, "] %s simulated", duration_format(now - runner->runs->workload->start).text);
    double left = (double)(clock - runner->began) / G_USEC_PER_SEC * fraction_of(1 - done, done);
    if (done > 0 && left < MAX_SECONDS)
        g_string_append_printf(text, ", about %s left", duration_format((int64_t)left + 1).text);
    progress_show(text->str, (uint64_t)(done * 1000), 1000);
}

static void call_halt(const RunState *runner, int64_t now)
{
    int64_t furthest = now;
    for (guint i = 0; i < runner->count; i++) {
        int64_t next = runner->shared->runs[i].next;
        furthest = i != runner->place && next != NEVER ? MAX(furthest, next) : furthest;
    }
    runner->shared->stop = furthest;
}

static bool has_ended(const RunProcess *child)
{
    siginfo_t state = {0};
    return waitid(P_PID, child->pid, &state, WEXITED | WNOHANG | WNOWAIT) != 0 || state.si_pid != 0;
}

/* How far the others let this run go. */
static int64_t leash(const RunState *runner)
{
    int64_t slowest = NEVER - LEAD_SECONDS;
    for (guint i = 0; i < runner->count; i++) {
        int64_t next = runner->shared->runs[i].next;
        if (runner->place == 0 && i > 0 && has_ended(&runner->children[i]) &&
            runner->shared->runs[i].next != NEVER)
            runner->shared->failed = true;
        slowest = i != runner->place ? MIN(slowest, next) : slowest;
    }
    return slowest + LEAD_SECONDS;
}

static int64_t pace(int64_t now, int64_t next, double done, void *data)
{
    RunState *runner = data;
    SharedProgress *shared = runner->shared;
    atomic_store_explicit(&shared->runs[runner->place].next, next, memory_order_relaxed);
    for (;;) {
        if (runner->place == 0 && interrupted && shared->stop == NEVER)
            call_halt(runner, now);
        if (runner->place == 0)
            draw_progress(runner, now, done);
        if (shared->failed)
            return now;
        if (shared->stop != NEVER || next <= runner->free_until ||
            next <= (runner->free_until = leash(runner)))
            return shared->stop;
        g_usleep(NAP_MICROSECONDS);
    }
}

static void print_start(int64_t now, const Match *match, const char *slot, void *data)
{
    GString *line = ((RunState *)data)->line;
    g_string_printf(line, "%" PRId64 "\t", now);
    job_id_append(line, match->job);
    const char *fields[] = {slot, match->submitter->name, match->preempted ? match->preempted->name : "-"};
    for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
        terminal_append(g_string_append_c(line, '\t'), fields[i]);
    output_drain(g_string_append_c(line, '\n'));
}

/* NULL-terminated, or NULL for one run that has none. */
static const char *const *labels_of(const ParallelRuns *runs)
{
    return runs->compares_modes ? switch_mode_names : runs->paths;
}

static Simulation *set_up(const RunState *runner, Config *config, GError **error)
{
    const ParallelRuns *runs = runner->runs;
    if (runner->place == 0 || !runs->compares_modes)
        config_warn_of_ignored(config, runs->with_daemons, output_warning);
    if (runs->compares_modes && !switch_mode_apply(config, runner->place, error))
        return NULL;
    return simulation_new(runs->workload, config, runs->engine, runs->with_daemons, output_warning, error);
}

static Outcome *simulate(RunState *runner, Config *config, GError **error)
{
    const ParallelRuns *runs = runner->runs;
    Watcher watcher = {pace, runs->prints_starts ? print_start : NULL, runner};
    g_autoptr(Simulation) simulation = config != NULL ? set_up(runner, config, error) : NULL;
    Outcome *outcome = simulation != NULL ? simulation_run(simulation, &watcher, error) : NULL;
    if (outcome == NULL)
        runner->shared->failed = true;
    runner->shared->runs[runner->place].next = NEVER;
    return outcome;
}

static G_NORETURN void be_child(RunState *runner, FILE *results)
{
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    (void)signal(SIGINT, SIG_IGN);
    g_autoptr(GError) error = NULL;
    const ParallelRuns *runs = runner->runs;
    Config *config =
        runs->compares_modes ? runs->first : snapshot_read_config(runs->paths[runner->place], &error);
    const Outcome *outcome = simulate(runner, config, &error);
    if (outcome == NULL && !runs->compares_modes)
        output_warning("%s", error->message);
    else if (outcome == NULL && !atomic_flag_test_and_set(&runner->shared->has_fault))
        g_strlcpy(runner->shared->fault, error->message, sizeof runner->shared->fault);
    _exit(outcome != NULL && outcome_send(outcome, results) && fflush(results) == 0 ? 0 : 1);
}

static bool start_child(RunState *runner, guint place, GError **error)
{
    int ends[2];
    pid_t pid = pipe(ends) == 0 ? fork() : -1;
    if (pid < 0) {
        g_set_error(error, G_SPAWN_ERROR, G_SPAWN_ERROR_FORK, "cannot start a process: %s",
                    g_strerror(errno));
        return false;
    }
    close(ends[pid == 0 ? 0 : 1]);
    if (pid == 0) {
        runner->place = place;
        be_child(runner, fdopen(ends[1], "w"));
    }
    runner->children[place] = (RunProcess){pid, fdopen(ends[0], "r")};
    return true;
}

/* The others may be far from done, if the work goes slower under them. */
static void await_children(RunState *runner)
{
    for (guint i = 1; i < runner->count; i++) {
        while (runner->shared->runs[i].next != NEVER && !has_ended(&runner->children[i])) {
            if (interrupted && runner->shared->stop == NEVER)
                call_halt(runner, runner->runs->workload->start);
            g_usleep(NAP_MICROSECONDS);
        }
    }
}

static bool collect(const RunState *runner, guint place, GPtrArray *outcomes, GError **error)
{
    const RunProcess *child = &runner->children[place];
    Outcome *outcome = outcome_receive(child->results);
    (void)fclose(child->results);
    waitpid(child->pid, NULL, 0);
    g_ptr_array_add(outcomes, outcome);
    if (outcome == NULL && *error == NULL && *runner->shared->fault != '\0')
        g_set_error_literal(error, G_SPAWN_ERROR, G_SPAWN_ERROR_FAILED, runner->shared->fault);
    if (outcome == NULL && *error == NULL)
        g_set_error(error, G_SPAWN_ERROR, G_SPAWN_ERROR_FAILED, "the run of %s failed",
                    labels_of(runner->runs)[place]);
    return outcome != NULL;
}

static GPtrArray *run_all(RunState *runner, GError **error)
{
    const ParallelRuns *runs = runner->runs;
    guint started = 1;
    while (started < runner->count && start_child(runner, started, error))
        started++;
    if (started < runner->count)
        runner->shared->failed = true;
    g_autoptr(GPtrArray) outcomes = g_ptr_array_new_with_free_func((GDestroyNotify)outcome_free);
    g_ptr_array_add(outcomes, started == runner->count ? simulate(runner, runs->first, error) : NULL);
    runner->count = started;
    await_children(runner);
    progress_clear();
    bool succeeded = outcomes->pdata[0] != NULL;
    for (guint i = 1; i < started; i++)
        succeeded &= collect(runner, i, outcomes, error);
    for (guint i = 0; succeeded && i < outcomes->len; i++)
        ((Outcome *)outcomes->pdata[i])->label = labels_of(runs) != NULL ? labels_of(runs)[i] : NULL;
    return succeeded ? g_steal_pointer(&outcomes) : NULL;
}

GPtrArray *parallel_runs_perform(const ParallelRuns *runs, GError **error)
{
    guint count = labels_of(runs) != NULL ? g_strv_length((char **)labels_of(runs)) : 1;
    if (count > MAX_RUNS) {
        usage_error(error, "at most %d configurations can be compared", MAX_RUNS);
        return NULL;
    }
    SharedProgress *shared =
        mmap(NULL, sizeof(SharedProgress), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (shared == MAP_FAILED)
        g_error("cannot map memory: %s", g_strerror(errno));
    shared->stop = NEVER;
    for (guint i = 0; i < count; i++)
        shared->runs[i].next = runs->workload->start;
    /* A second Ctrl-C ends the program. */
    sigaction(SIGINT,
              &(struct sigaction){.sa_handler = note_interrupt, .sa_flags = SA_RESETHAND | SA_RESTART}, NULL);
    output_flush();
    g_autoptr(GString) line = g_string_new(NULL);
    RunState runner = {runs, shared, count, .began = g_get_monotonic_time(), .line = line};
    GPtrArray *outcomes = run_all(&runner, error);
    munmap(shared, sizeof(SharedProgress));
    return outcomes;
}
