#include "tools/q/watch.h"

#include "tools/output/duration.h"
#include "tools/output/output.h"
#include "tools/output/terminal.h"
#include "tools/source/snapshot.h"

#include <errno.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static gboolean watches;
static char *interval;

const GOptionEntry watch_options[] = {
    {"watch", 0, 0, G_OPTION_ARG_NONE, &watches, "List again and again; -watch:10s sets how often", NULL},
    {"watch:", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_STRING, &interval, NULL, NULL},
    G_OPTION_ENTRY_NULL,
};

/* The screen is cleared by the same write that fills it, so it does not flicker. */
static void begin_listing(int64_t seconds)
{
    static char screen[1 << 16];
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (terminal_columns(STDOUT_FILENO) == 0)
        return;
    setvbuf(stdout, screen, _IOFBF, sizeof screen);
    output_printf("\033[H\033[J%sEvery %s. Ctrl-C ends it.%s\n", terminal_style(STYLE_DIM),
                  duration_format(seconds).text, terminal_style(STYLE_PLAIN));
}

/* A listing keeps its ads until its process ends, which is the quickest way to free them. */
bool watch_if_asked(char *const *operands, GError **error)
{
    if (!watches)
        return true;
    int64_t seconds = 0;
    /* A bare number is a cluster. */
    for (; *operands != NULL; operands++)
        if ((*operands)[strspn(*operands, "0123456789.")] != '\0' &&
            duration_parse(*operands, &seconds, NULL))
            return usage_error(error, "--watch takes its value after a colon: -watch:%s", *operands);
    if (!snapshot_parse_interval(interval, &seconds, error))
        return false;
    if (!snapshot_can_be_read_again())
        return usage_error(error, "-watch cannot read a pipe again");
    for (bool first = true;; first = false) {
        pid_t child = fork();
        if (child == 0) {
            begin_listing(seconds);
            return true;
        }
        int status = 0;
        if (child < 0 || waitpid(child, &status, 0) < 0) {
            g_set_error(error, G_SPAWN_ERROR, G_SPAWN_ERROR_FORK, "cannot list the jobs: %s",
                        g_strerror(errno));
            return false;
        }
        /* Such as SIGPIPE, when the reader has gone. */
        if (WIFSIGNALED(status))
            raise(WTERMSIG(status));
        if (first && status != 0)
            exit(WIFEXITED(status) ? WEXITSTATUS(status) : EXIT_FAILURE);
        sleep((unsigned)seconds);
    }
}
