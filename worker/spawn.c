/* A fork() of the starter would cost as much as a short job does, so the child is made by vfork(). That stops
 * the calling thread until the command runs, which may be never: the job's input may be a pipe. So a thread
 * is kept for that alone, and the starter goes on watching.
 *
 * The child reports through a pipe: first its id and then, if it fails, a ChildFailure. The pipe closes when
 * the child has run the command or ended, and the thread is done with the Spawn. */
#include "worker/spawn.h"

#include "worker/system.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>
#include <time.h>
#include <unistd.h>

struct Spawn {
    ChildPlan plan;
    int report[2];
};

/* It never ends, since its end would kill its child. */
static struct {
    bool exists;
    sem_t asked, done;
    const Spawn *spawn;
} spawner;

G_GNUC_NORETURN G_GNUC_NO_INLINE static void run_child(const Spawn *spawn)
{
    GPid id = getpid();
    if (write(spawn->report[1], &id, sizeof id) < 0)
        _exit(126);
    ChildFailure failure = become_job(&spawn->plan);
    _exit(write(spawn->report[1], &failure, sizeof failure) < 0 ? 126 : 127);
}

static void make_child(const Spawn *spawn)
{
    /* A thread that waits in vfork() counts in the machine's load, which a deferred job must not raise. */
    GPid child = 0;
    if (spawn->plan.step != STEP_RUN_COMMAND || spawn->plan.launch->deferral_time > time(NULL))
        child = fork();
    else
        child = vfork();
    if (child == 0)
        run_child(spawn); // NOLINT(clang-analyzer-unix.Vfork): become-job.c keeps to what is safe
    GPid failure = -errno;
    if (child < 0 && write(spawn->report[1], &failure, sizeof failure) < 0)
        g_warning("cannot fork: %s", g_strerror(-failure));
    close(spawn->report[1]);
}

static void *run_spawner(void *data)
{
    while (TEMP_FAILURE_RETRY(sem_wait(&spawner.asked)) == 0) {
        make_child(spawner.spawn);
        sem_post(&spawner.done);
    }
    return data;
}

static bool start_spawner(GError **error)
{
    sem_init(&spawner.asked, 0, 0);
    sem_init(&spawner.done, 0, 0);
    pthread_t thread;
    errno = pthread_create(&thread, NULL, run_spawner, NULL);
    spawner.exists = errno == 0;
    return spawner.exists || system_failure(error, "cannot start a thread");
}

static void spawn_free(Spawn *spawn)
{
    TEMP_FAILURE_RETRY(sem_wait(&spawner.done));
    close(spawn->report[0]);
    child_plan_clear(&spawn->plan);
    g_free(spawn);
}

Spawn *spawn_begin(const Launch *launch, JobStep step, const char *cgroup, GPid *child, GError **error)
{
    int ends[2];
    if ((!spawner.exists && !start_spawner(error)) ||
        (pipe2(ends, O_CLOEXEC) != 0 && !system_failure(error, "cannot make a pipe")))
        return NULL;
    Spawn *spawn = g_new(Spawn, 1);
    *spawn = (Spawn){child_plan_make(launch, step, cgroup), {ends[0], ends[1]}};
    spawner.spawn = spawn;
    sem_post(&spawner.asked);
    GPid id = 0;
    if (TEMP_FAILURE_RETRY(read(ends[0], &id, sizeof id)) == sizeof id && id > 0) {
        *child = id;
        return spawn;
    }
    spawn_free(spawn);
    errno = id < 0 ? -id : ESRCH;
    system_failure(error, "cannot fork");
    return NULL;
}

static int report_events(const Spawn *spawn)
{
    struct pollfd report = {.fd = spawn->report[0], .events = POLLIN};
    poll(&report, 1, 0);
    return report.revents;
}

bool spawn_is_pending(const Spawn *spawn)
{
    return report_events(spawn) == 0;
}

bool spawn_has_succeeded(const Spawn *spawn)
{
    return report_events(spawn) == POLLHUP;
}

bool spawn_end(Spawn *spawn, ChildFailure *failure, GError **error)
{
    bool failed = TEMP_FAILURE_RETRY(read(spawn->report[0], failure, sizeof *failure)) == sizeof *failure;
    if (failed)
        child_failure_explain(failure, error);
    spawn_free(spawn);
    return !failed;
}
