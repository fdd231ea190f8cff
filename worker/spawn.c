/* The steps between fork() and exec(). Nothing that the job names is touched before the process is its user.
 */
#include "collector/folder-origin.h"
#include "worker/cgroup.h"
#include "worker/job-tag.h"
#include "worker/launch.h"
#include "worker/system.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/ioprio.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Small enough to be written to a pipe at once. */
typedef struct {
    int code;
    char reason[1000];
    char unseen[3000];
} SpawnFailure;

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

/* If the machine runs out of memory, the kernel spares the jobs that asked for theirs, but not above others.
 */
static void set_oom_score(bool borrows_memory)
{
    static const char path[] = "/proc/self/oom_score_adj";
    if (borrows_memory || system_read_figure(path, "") < 0)
        g_file_set_contents_full(path, borrows_memory ? "1000" : "0", -1, G_FILE_SET_CONTENTS_NONE, 0, NULL);
}

/* A worker that was started at a low priority passes that on, but favours that it was given are its own. */
static void drop_favours(void)
{
    int policy = sched_getscheduler(0);
    if (policy == SCHED_FIFO || policy == SCHED_RR)
        sched_setscheduler(0, SCHED_OTHER, &(struct sched_param){0});
    if (getpriority(PRIO_PROCESS, 0) < 0)
        setpriority(PRIO_PROCESS, 0, 0);
    if (IOPRIO_PRIO_CLASS(syscall(SYS_ioprio_get, IOPRIO_WHO_PROCESS, 0)) == IOPRIO_CLASS_RT)
        syscall(SYS_ioprio_set, IOPRIO_WHO_PROCESS, 0, 0);
    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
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

/* Notes the shortest start of the path that is out of reach, since other jobs will share it. */
static void note_unseen(const char *path, SpawnFailure *report)
{
    char *start = report->unseen;
    if (*path != '/' || g_strlcpy(start, path, sizeof report->unseen) >= sizeof report->unseen) {
        *start = '\0';
        return;
    }
    for (char *slash = start; (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
        *slash = '\0';
        if (access(start, X_OK) != 0)
            return;
    }
}

/* Returns only if it fails. */
static HoldCode become_job(const Launch *launch, const char *cgroup, GPid starter, SpawnFailure *report,
                           GError **error)
{
    setsid();
    reset_signals();
    job_tag_take(launch->tag);
    set_oom_score(launch->borrows_memory);
    drop_favours();
    if ((cgroup != NULL && !cgroup_enter(cgroup, error)) || !pin(launch->cpus, error) ||
        !become_user(launch, error))
        return HOLD_CANNOT_START;
    /* Changing user clears this, so it comes afterwards. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != starter)
        _exit(EXIT_FAILURE);
    if (chdir(launch->folder) != 0) {
        system_failure(error, "cannot enter %s", launch->folder);
        note_unseen(launch->folder, report);
        return HOLD_BAD_FOLDER;
    }
    if (!folder_origin_matches(launch->folder_origin, launch->folder)) {
        g_set_error(
            error, HOLD_ERROR, HOLD_BAD_FOLDER,
            "%s is not the folder of that name that the job was submitted with; if the machines do share "
            "it, set the same FILESYSTEM_DOMAIN for the server and the workers",
            launch->folder);
        note_unseen(launch->folder, report);
        return HOLD_BAD_FOLDER;
    }
    /* An empty mount point, or a folder of the same name, would pass for the job's. */
    const char *command = launch->arguments[0];
    if (launch->command_was_seen && *command == '/' && access(command, F_OK) != 0) {
        system_failure(error, "cannot run %s", command);
        note_unseen(command, report);
        return HOLD_CANNOT_START;
    }
    struct timespec start = {.tv_sec = launch->deferral_time};
    while (start.tv_sec > 0 && clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &start, NULL) == EINTR)
        continue;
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
    GPid starter = getpid();
    *child = fork();
    if (*child == 0) {
        GError *failure = NULL;
        SpawnFailure failed = {0};
        failed.code = become_job(launch, cgroup, starter, &failed, &failure);
        g_strlcpy(failed.reason, failure->message, sizeof failed.reason);
        _exit(write(ends[1], &failed, sizeof failed) < 0 ? 126 : 127);
    }
    bool forked = *child > 0 || system_failure(error, "cannot fork");
    close(ends[1]);
    *report = ends[0];
    return forked;
}

bool spawn_succeeded(int report, char **unseen, GError **error)
{
    SpawnFailure failed;
    bool succeeded = read(report, &failed, sizeof failed) != sizeof failed;
    close(report);
    if (!succeeded)
        g_set_error(error, HOLD_ERROR, failed.code, "%.*s", (int)sizeof failed.reason, failed.reason);
    if (!succeeded && *failed.unseen != '\0')
        *unseen = g_strndup(failed.unseen, sizeof failed.unseen);
    return succeeded;
}
