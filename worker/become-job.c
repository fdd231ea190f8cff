/* Nothing that the job names is touched before the process is its user.
 *
 * Until exec(), the child shares the memory of a starter that runs on, and it may be killed at any point. So
 * become_job() and all that it calls write only to the stack and errno: they allocate nothing and take no
 * lock. The steps that copy files are the exception, and get a child with memory of its own. */
#include "worker/become-job.h"

#include "worker/cgroup.h"
#include "worker/job-tag.h"
#include "worker/system.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/ioprio.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

/* Where there are two calls, the plain one takes ids of 16 bits. */
#ifdef SYS_setresuid32
#define ID_CALL(name) SYS_##name##32
#else
#define ID_CALL(name) SYS_##name
#endif

#define OOM_SCORE "/proc/self/oom_score_adj"

/* If the machine runs out of memory, the kernel spares the jobs that asked for theirs, but not above others.
 */
static const char *choose_oom_score(const Launch *launch)
{
    static gint64 own = G_MAXINT64;
    if (own == G_MAXINT64)
        own = system_read_figure(OOM_SCORE, "");
    if (launch->borrows_memory)
        return "1000";
    return own < 0 ? "0" : NULL;
}

/* A bare name is a file in the job's folder or, failing that, on the job's PATH. */
static GStrv list_commands(const Launch *launch)
{
    const char *command = launch->arguments[0];
    g_autoptr(GStrvBuilder) paths = g_strv_builder_new();
    if (strchr(command, '/') != NULL) {
        g_strv_builder_add(paths, command);
        return g_strv_builder_end(paths);
    }
    g_autofree char *search = g_strconcat(".:", g_environ_getenv(launch->environment, "PATH"), NULL);
    g_auto(GStrv) folders = g_strsplit(search, ":", -1);
    for (GStrv folder = folders; *folder != NULL; folder++) {
        g_autofree char *path = g_strconcat(**folder != '\0' ? *folder : ".", "/", command, NULL);
        g_strv_builder_add(paths, path);
    }
    return g_strv_builder_end(paths);
}

ChildPlan child_plan_make(const Launch *launch, JobStep step, const char *cgroup)
{
    return (ChildPlan){launch,
                       step,
                       getpid(),
                       cgroup != NULL ? cgroup_members_file(cgroup) : NULL,
                       choose_oom_score(launch),
                       list_commands(launch)};
}

void child_plan_clear(ChildPlan *plan)
{
    g_free(plan->cgroup_members);
    g_strfreev(plan->commands);
}

static void reset_signals(void)
{
    for (int number = 1; number < NSIG; number++)
        (void)signal(number, SIG_DFL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
}

static bool pin(const GArray *cpus)
{
    if (cpus->len == 0)
        return true;
    cpu_set_t sets[8] = {0}; /* one holds 1,024 CPUs, and Linux allows 8,192 */
    for (guint i = 0; i < cpus->len; i++)
        CPU_SET_S(g_array_index(cpus, int, i), sizeof sets, sets);
    return sched_setaffinity(0, sizeof sets, sets) == 0;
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

/* The C library's calls would change the starter's threads too. The saved id stays root's, which keeps the
 * user from tracing the child and so reaching the starter's memory; exec() replaces it with the user's. */
static bool become_user(const Launch *launch)
{
    if (launch->groups == NULL)
        return true;
    /* Root in a user namespace may not set its groups, and needs no others. */
    bool grouped =
        syscall(ID_CALL(setgroups), launch->groups->len, launch->groups->data) == 0 || launch->uid == 0;
    return grouped && syscall(ID_CALL(setresgid), launch->gid, launch->gid, launch->gid) == 0 &&
           syscall(ID_CALL(setresuid), launch->uid, launch->uid, 0) == 0;
}

static bool redirect(int stream, const char *path, int flags)
{
    int descriptor = open(path, flags | O_NOCTTY | O_CLOEXEC, 0666);
    return descriptor >= 0 && dup2(descriptor, stream) >= 0;
}

static bool is_open_as(const char *path, int stream)
{
    struct stat named, opened;
    return stat(path, &named) == 0 && fstat(stream, &opened) == 0 && is_same_file(&named, &opened);
}

static bool would_empty_input(const char *path)
{
    struct stat input;
    return fstat(STDIN_FILENO, &input) == 0 && S_ISREG(input.st_mode) && input.st_size > 0 &&
           is_open_as(path, STDIN_FILENO);
}

/* Returns only if it fails, with errno set as execvp() would. */
static void run_command(const ChildPlan *plan)
{
    const Launch *launch = plan->launch;
    GStrv path = plan->commands;
    struct stat status;
    if (path[1] == NULL || (stat(*path, &status) == 0 && S_ISREG(status.st_mode))) {
        execvpe(*path, launch->arguments, launch->environment);
        return;
    }
    bool denied = false;
    while (*++path != NULL) {
        execvpe(*path, launch->arguments, launch->environment);
        denied |= errno == EACCES;
        if (errno != EACCES && errno != ENOENT && errno != ENOTDIR && errno != ESTALE && errno != ENODEV &&
            errno != ETIMEDOUT)
            return;
    }
    if (denied)
        errno = EACCES;
}

static ChildFailure cannot(HoldCode code, const char *action, const char *object)
{
    return (ChildFailure){.code = code, .action = action, .object = object, .cause = errno};
}

/* Notes the shortest start of the path that is out of reach, since other jobs will share it. */
static ChildFailure with_unseen(ChildFailure failure)
{
    char start[PATH_MAX];
    if (*failure.object != '/' || g_strlcpy(start, failure.object, sizeof start) >= sizeof start)
        return failure;
    for (char *slash = start; (slash = strchr(slash + 1, '/')) != NULL; *slash = '/') {
        *slash = '\0';
        if (access(start, X_OK) != 0)
            break;
    }
    failure.unseen = strlen(start);
    return failure;
}

static ChildFailure run_in_folder(const ChildPlan *plan)
{
    const Launch *launch = plan->launch;
    struct timespec start = {.tv_sec = launch->deferral_time};
    while (start.tv_sec > 0 && clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &start, NULL) == EINTR)
        continue;
    if (!redirect(STDIN_FILENO, launch->input, O_RDONLY))
        return cannot(HOLD_CANNOT_OPEN_INPUT, "open", launch->input);
    if (would_empty_input(launch->output) || would_empty_input(launch->error_output)) {
        errno = EINVAL;
        return cannot(HOLD_CANNOT_OPEN_OUTPUT, "write output over the job's input", launch->input);
    }
    /* Appending keeps apart the lines of jobs that share a file. */
    int flags = O_WRONLY | O_CREAT | O_TRUNC | O_APPEND;
    if (!redirect(STDOUT_FILENO, launch->output, flags))
        return cannot(HOLD_CANNOT_OPEN_OUTPUT, "open", launch->output);
    if (is_open_as(launch->error_output, STDOUT_FILENO)
            ? dup2(STDOUT_FILENO, STDERR_FILENO) < 0
            : !redirect(STDERR_FILENO, launch->error_output, flags))
        return cannot(HOLD_CANNOT_OPEN_OUTPUT, "open", launch->error_output);
    if (launch->transfer != NULL && chdir(launch->scratch) != 0)
        return cannot(HOLD_CANNOT_START, "enter", launch->scratch);
    run_command(plan);
    return cannot(HOLD_CANNOT_START, "run", launch->arguments[0]);
}

static ChildFailure end_copy(Copying copying, HoldCode code)
{
    if (copying.failure == NULL)
        _exit(EXIT_SUCCESS);
    ChildFailure failure = {.code = code, .cause = copying.cause, .copied_all = !copying.left_behind};
    g_strlcpy(failure.words, copying.failure->message, sizeof failure.words);
    return failure;
}

static ChildFailure take_step(const ChildPlan *plan)
{
    const Launch *launch = plan->launch;
    if (chdir(launch->folder) != 0)
        return plan->step == STEP_COPY_OUTPUT ? cannot(HOLD_CANNOT_COPY_OUTPUT, "enter", launch->folder)
                                              : with_unseen(cannot(HOLD_BAD_FOLDER, "enter", launch->folder));
    if (plan->step == STEP_COPY_OUTPUT)
        return end_copy(transfer_output(launch->transfer), HOLD_CANNOT_COPY_OUTPUT);
    if (!folder_origin_matches(&launch->folder_origin, launch->folder))
        return with_unseen((ChildFailure){.code = HOLD_BAD_FOLDER, .object = launch->folder});
    /* An empty mount point, or a folder of the same name, would pass for the job's. */
    if (launch->command_was_seen && *launch->command == '/' && access(launch->command, F_OK) != 0)
        return with_unseen(plan->step == STEP_COPY_INPUT
                               ? cannot(HOLD_CANNOT_COPY_INPUT, "read", launch->command)
                               : cannot(HOLD_CANNOT_START, "run", launch->command));
    if (plan->step == STEP_COPY_INPUT)
        return end_copy(transfer_input(launch->transfer), HOLD_CANNOT_COPY_INPUT);
    return run_in_folder(plan);
}

ChildFailure become_job(const ChildPlan *plan)
{
    const Launch *launch = plan->launch;
    setsid();
    reset_signals();
    job_tag_take(launch->tag);
    if (plan->oom_score != NULL)
        system_write_text(OOM_SCORE, plan->oom_score);
    drop_favours();
    if (plan->cgroup_members != NULL && !system_write_text(plan->cgroup_members, "0"))
        return cannot(HOLD_CANNOT_START, "write", plan->cgroup_members);
    if (!pin(launch->cpus))
        return cannot(HOLD_CANNOT_START, "use", "AssignedCpus");
    if (!become_user(launch))
        return cannot(HOLD_CANNOT_START, "become the user", launch->user);
    /* Changing user clears this, so it comes afterwards. */
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != plan->starter)
        _exit(EXIT_FAILURE);
    return take_step(plan);
}

void child_failure_explain(const ChildFailure *failure, GError **error)
{
    if (*failure->words != '\0')
        g_set_error_literal(error, HOLD_ERROR, failure->code, failure->words);
    else if (failure->cause != 0)
        g_set_error(error, HOLD_ERROR, failure->code, "cannot %s %s: %s", failure->action, failure->object,
                    g_strerror(failure->cause));
    else
        g_set_error(
            error, HOLD_ERROR, failure->code,
            "%s is not the folder of that name that the job was submitted with; if the machines do share "
            "it, set the same FILESYSTEM_DOMAIN for the server and the workers",
            failure->object);
}
