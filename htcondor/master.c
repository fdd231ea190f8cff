#include "htcondor/master.h"

#include <fcntl.h>
#include <math.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

enum {
    CALL_TIMEOUT = 20,
    /* Within one NOT_RESPONDING_TIMEOUT, so that a message or two may be lost. */
    MESSAGES_PER_TIMEOUT = 3,
    /* So that a new timeout, and the end of a long cycle, soon count. */
    MAX_PAUSE_SECONDS = 60,
    RETRY_SECONDS = 5,
};

/* What the pattern's first group takes in the text, or NULL. */
static char *find(const char *pattern, const char *text)
{
    g_autoptr(GRegex) regex = g_regex_new(pattern, G_REGEX_RAW, 0, NULL);
    g_autoptr(GMatchInfo) match = NULL;
    return text != NULL && g_regex_match(regex, text, 0, &match) ? g_match_info_fetch(match, 1) : NULL;
}

static GSocket *adopt_socket(const char *number)
{
    int descriptor = number != NULL ? (int)strtol(number, NULL, 10) : -1;
    int listens = false;
    /* The variable may have come down through a program that closed the descriptor. */
    if (getsockopt(descriptor, SOL_SOCKET, SO_ACCEPTCONN, &listens, &(socklen_t){sizeof listens}) != 0 ||
        !listens)
        return NULL;
    fcntl(descriptor, F_SETFD, FD_CLOEXEC);
    return g_socket_new_from_fd(descriptor, NULL);
}

const Master *master_inherit(void)
{
    static Master master;
    const char *inherited = g_getenv("CONDOR_INHERIT"), *keys = g_getenv("CONDOR_PRIVATE_INHERIT");
    master.address = find("^\\d+ (<\\S+>)", inherited);
    g_autofree char *family = find("FamilySessionKey:(\\S+)", keys), *own = find("SessionKey:(\\S+)", keys);
    if (own != NULL)
        master.session = shared_session_parse(family != NULL ? family : own);
    g_unsetenv("CONDOR_PRIVATE_INHERIT");
    g_autofree char *descriptor = find(" 0 (?:SharedPort:[^*]+\\*|1 )(\\d{1,9})\\*", inherited);
    master.socket = adopt_socket(descriptor);
    if (master.socket != NULL)
        master.socket_path = find(" SharedPort:([^*]+)", inherited);
    return &master;
}

static CedarStream *call(const Master *master, const Setup *setup, CedarCommand command, GError **error)
{
    Callee callee = {.address = master->address, .timeout = CALL_TIMEOUT};
    return cedar_call_family(setup->security, &callee, master->session, command, error);
}

static bool finish(CedarStream *stream, GError **error)
{
    cedar_flush(stream);
    return cedar_check(stream, error);
}

static bool say_ready(const Master *master, const Setup *setup, const char *name, GError **error)
{
    g_autoptr(CedarStream) stream = call(master, setup, CEDAR_SET_READY, error);
    if (stream == NULL)
        return false;
    AdBuilder *news = ad_builder_new(NULL);
    ad_builder_set(news, NAME("DaemonPID"), value_integer(getpid()));
    ad_builder_set_string(news, NAME("DaemonName"), name != NULL ? name : "NEGOTIATOR");
    ad_builder_set_string(news, NAME("DaemonState"), "Ready");
    cedar_put_last_ad(stream, news);
    return finish(stream, error);
}

/* The master kills the process unless it hears again within that time. */
static bool say_alive(const Master *master, const Setup *setup, double seconds, GError **error)
{
    g_autoptr(CedarStream) stream = call(master, setup, CEDAR_CHILD_ALIVE, error);
    if (stream == NULL)
        return false;
    cedar_put_integer(stream, getpid());
    cedar_put_lone_integer(stream, (int64_t)ceil(seconds));
    return finish(stream, error);
}

typedef struct {
    const Master *master;
    Negotiator *negotiator;
    bool said_ready, failing, stuck;
} Informer;

/* Gives the seconds until the next time. The lock and the cycles' thread can each stop the messages: the time
 * that the present cycle has taken comes off the time that is promised. */
static double inform(Informer *informer)
{
    Negotiator *negotiator = informer->negotiator;
    g_mutex_lock(&negotiator->lock);
    g_autoptr(Setup) setup = setup_ref(negotiator->setup);
    double busy = self_monitor_busy_for(&negotiator->monitor, steady_clock());
    g_mutex_unlock(&negotiator->lock);

    double pause = MIN(setup->hang_timeout / MESSAGES_PER_TIMEOUT, MAX_PAUSE_SECONDS);
    bool stuck = busy >= setup->hang_timeout;
    if (stuck && !informer->stuck)
        g_warning(
            "a cycle has taken %.0f s, which is past NOT_RESPONDING_TIMEOUT; the master will restart Haggle",
            busy);
    informer->stuck = stuck;
    if (stuck)
        return MIN(pause, RETRY_SECONDS);

    g_autoptr(GError) error = NULL;
    if (say_alive(informer->master, setup, setup->hang_timeout - busy, &error) && !informer->said_ready)
        informer->said_ready = say_ready(informer->master, setup, negotiator->sources.local_name, &error);
    if (error != NULL && !informer->failing)
        g_warning("cannot tell the master that Haggle is alive: %s", error->message);
    informer->failing = error != NULL;
    /* A cycle that ends just in time must be told of before the last promise runs out. */
    pause = MIN(pause, MAX((setup->hang_timeout - busy) / MESSAGES_PER_TIMEOUT, 1));
    return error != NULL ? MIN(pause, RETRY_SECONDS) : pause;
}

static gpointer run(gpointer informer)
{
    for (;;)
        g_usleep((gulong)(inform(informer) * G_USEC_PER_SEC));
    return NULL;
}

void master_keep_informed(const Master *master, Negotiator *negotiator)
{
    Informer informer = {.master = master, .negotiator = negotiator};
    g_thread_unref(g_thread_new("master", run, g_memdup2(&informer, sizeof informer)));
}
