/* What any daemon of HTCondor does for these knobs, and `haggle htcondor` does not. */
#include "htcondor/cedar/network.h"
#include "tools/config/check/check.h"

/* The knob as the master reads it, if that is on. */
static char *masters_switch(const ConfigCheck *check, const char *name)
{
    g_autofree char *own = g_strconcat("MASTER.", name, NULL);
    const char *knob = config_is_set(check->config, own) ? own : name;
    bool on = false;
    config_get_boolean(check->config, knob, &on, NULL);
    return on ? g_strdup(knob) : NULL;
}

static void check_calls_out(ConfigCheck *check)
{
    g_autofree char *knob = config_has_text(check->config, "OUTBOUND_CCB_ADDRESS")
                                ? g_strdup("OUTBOUND_CCB_ADDRESS")
                                : masters_switch(check, "USE_OUTBOUND_CCB");
    if (knob != NULL)
        check_report(check,
                     (Finding){SEVERITY_WARNING, KIND_DAEMON, knob,
                               "See that the central manager reaches the collectors and schedds without it, "
                               "and turn it off there."},
                     "Haggle does not follow %s, and sends no call through that broker", knob);
}

/* Behind the shared port, it is the port's daemon that registers with the broker. */
static void check_calls_in(ConfigCheck *check)
{
    g_autoptr(Network) network = network_new(check->config, false, NULL);
    if (network != NULL && network->shared_port_ad == NULL && config_has_text(check->config, "CCB_ADDRESS"))
        check_report(
            check,
            (Finding){SEVERITY_NOTE, KIND_DAEMON, "CCB_ADDRESS",
                      "Use the shared port, or see that tools and schedds reach the negotiator's own port."},
            "Haggle does not follow CCB_ADDRESS on a port of its own, so no broker leads to it");
}

static void check_signals(ConfigCheck *check)
{
    g_autofree char *knob = masters_switch(check, "NEVER_USE_KILL_FOR_DC_SIGNALS");
    if (knob != NULL)
        check_report(
            check, (Finding){SEVERITY_WARNING, KIND_DAEMON, knob, "Turn it off on the central manager."},
            "Haggle does not follow %s, so the master could not reconfigure it or stop it gracefully", knob);
}

void check_daemon(ConfigCheck *check)
{
    if (!check->for_htcondor)
        return;
    check_calls_out(check);
    check_calls_in(check);
    check_signals(check);
}
