/* The steps between fork() and exec(). Nothing that the job names is touched before the process is its user.
 */
#include "tools/worker/cgroup.h"
#include "tools/worker/launch.h"
#include "tools/worker/system.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <unistd.h>

/* Small enough to be written to a pipe at once. */
typedef struct {
    int code;
    char reason[1000];
} Report;

static void reset_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        (void)signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static bool pin(const GArray *cpus, GError **error)
{
    if (cpus->len == 0)
        return true;
    cpu_set_t sets[8] = {0}; /* one holds 1,024 CPUs, and Linux allows 8,192 */
    for (guint i = 0; i < cpus->len; i++)
        CPU_SET_S(g_array_index(cpus, int, i), sizeof sets, sets);
    return sched_setaffinity(0, sizeof sets, sets) == 0 || system_failure(error, "cannot use AssignedCpus");
}

/* If the machine runs out of memory, the kernel then spares the jobs that asked for theirs. */
static void be_killed_first(void)
{
    g_file_set_contents_full("/proc/self/oom_score_adj", "1000", -1, G_FILE_SET_CONTENTS_NONE, 0, NULL);
}

static bool become_user(const Launch *launch, GError **error)
{
    if (geteuid() != 0)
        return true;
    /* Root in a user namespace may not set its groups, and needs no others. */
    bool grouped = initgroups(launch->user, launch->gid) == 0 || launch->uid == 0;
    return (grouped && setgid(launch->gid) == 0 && setuid(launch->uid) == 0) ||
           system_failure(error, "cannot become the user %s", launch->user);
}

static bool redirect(int stream, const char *path, int flags, GError **error)
{
    int descriptor = open(path, flags | O_NOCTTY | O_CLOEXEC, 0666);
    return (descriptor >= 0 && dup2(descriptor, stream) >= 0) ||
           system_failure(error, "cannot open %s", path);
}

static bool is_open_as(const char *path, int stream)
{
    struct stat named, opened;
    return stat(path, &named) == 0 && fstat(stream, &opened) == 0 && named.st_dev == opened.st_dev &&
           named.st_ino == opened.st_ino;
}

static bool redirect_outputs(const Launch *launch, GError **error)
{
    /* Appending keeps apart the lines of jobs that share a file. */
    int flags = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND;
    if (!redirect(STDOUT_FILENO, launch->output, flags, error))
        return false;
    if (is_open_as(launch->error_output, STDOUT_FILENO))
        return dup2(STDOUT_FILENO, STDERR_FILENO) >= 0 || system_failure(error, "cannot share the output");
    return redirect(STDERR_FILENO, launch->error_output, flags, error);
}

/* A bare name is a file in the job's folder or, failing that, on the job's PATH. */
static void run_command(const Launch *launch, GError **error)
{
    const char *command = launch->arguments[0];
    bool in_folder = strchr(command, '/') == NULL && g_file_test(command, G_FILE_TEST_IS_REGULAR);
    g_autofree char *path = g_strconcat(in_folder ? "./" : "", command, NULL);
    environ = launch->environment;
    execvp(path, launch->arguments);
    system_failure(error, "cannot run %s", command);
}

/* Returns only if it fails. */
static HoldCode become_job(const Launch *launch, const char *cgroup, GPid keeper, GError **error)
{
    setsid();
    reset_signals();
    if (launch->borrows_memory)
        be_killed_first();
    if ((cgroup != NULL && !cgroup_enter(cgroup, error)) || !pin(launch->cpus, error) ||
        !become_user(launch, error))
        return HOLD_CANNOT_START;
    /* Changing user clears this, so it comes afterwards. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != keeper)
        _exit(EXIT_FAILURE);
    if (chdir(launch->folder) != 0) {
        system_failure(error, "cannot enter %s", launch->folder);
        return HOLD_BAD_FOLDER;
    }
    if (!redirect(STDIN_FILENO, launch->input, O_RDONLY, error))
        return HOLD_CANNOT_OPEN_INPUT;
    if (!redirect_outputs(launch, error))
        return HOLD_CANNOT_OPEN_OUTPUT;
    run_command(launch, error);
    return HOLD_CANNOT_START;
}

bool spawn_job(const Launch *launch, const char *cgroup, GPid *child, int *report, GError **error)
{
    int ends[2];
    if (pipe2(ends, O_CLOEXEC | O_NONBLOCK) != 0)
        return system_failure(error, "cannot make a pipe");
    GPid keeper = getpid();
    *child = fork();
    if (*child == 0) {
        GError *failure = NULL;
        Report failed = {.code = become_job(launch, cgroup, keeper, &failure)};
        g_strlcpy(failed.reason, failure->message, sizeof failed.reason);
        _exit(write(ends[1], &failed, sizeof failed) < 0 ? 126 : 127);
    }
    bool forked = *child > 0 || system_failure(error, "cannot fork");
    close(ends[1]);
    *report = ends[0];
    return forked;
}

bool spawn_succeeded(int report, GError **error)
{
    Report failed;
    bool succeeded = read(report, &failed, sizeof failed) != sizeof failed;
    close(report);
    if (!succeeded)
        g_set_error(error, HOLD_ERROR, failed.code, "%.*s", (int)sizeof failed.reason, failed.reason);
    return succeeded;
}
