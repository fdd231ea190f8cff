/* The starter's process, which takes one claim after another. */
#include "collector/rpc/ad-list.h"
#include "worker/cgroup.h"
#include "worker/scratch.h"
#include "worker/starter-private.h"
#include "worker/system.h"

#include <fcntl.h>
#include <gio/gunixinputstream.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>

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

    starter_run_job(starter);
    bool recorded = starter_write_end(starter, claim->id, error);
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
        if (events[0].revents != 0 && starter_take_signals(signals))
            return NULL;
        if (events[1].revents == 0)
            continue;
        g_autoptr(Haggle__Claim) order = starter_read_order(orders, NULL);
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
        ready = sound && !starter.signalled && !starter_take_signals(signals) &&
                starter_tell_worker(STARTER_IS_READY);
    }
    expr_cache_free(expressions);
    return sound;
}
