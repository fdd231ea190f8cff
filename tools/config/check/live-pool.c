/* The policy of HTCondor's other daemons, which holds only where they run. */
#include "config/unfollowed.h"
#include "tools/config/check/check.h"

void check_live_pool(ConfigCheck *check)
{
    if (check->for_htcondor)
        return;
    g_autoptr(GArray) found = config_unfollowed(check->config);
    for (guint i = 0; i < found->len; i++) {
        const Unfollowed *unfollowed = &g_array_index(found, Unfollowed, i);
        g_autofree char *remedy =
            g_strconcat(unfollowed->remedy, " This matters only to haggle serve and haggle worker.", NULL);
        /* A file may be an HTCondor pool's, and then is right as it stands. */
        Severity severity =
            check->for_live_pool && !unfollowed->is_harmless ? SEVERITY_WARNING : SEVERITY_NOTE;
        check_report_at(check, (Finding){severity, "not-followed", unfollowed->knob, remedy},
                        unfollowed->origin, unfollowed->problem);
    }
}
