/* The policy of HTCondor's other daemons, which holds only where they run. */
#include "config/unfollowed.h"
#include "tools/audit/audit.h"

void audit_live_pool(Audit *audit)
{
    if (audit->for_htcondor)
        return;
    g_autoptr(GArray) found = config_unfollowed(audit->config);
    for (guint i = 0; i < found->len; i++) {
        const Unfollowed *unfollowed = &g_array_index(found, Unfollowed, i);
        g_autofree char *remedy = g_strconcat(
            unfollowed->remedy, " If HTCondor's daemons read this file, check it with --htcondor.", NULL);
        Severity severity = unfollowed->is_harmless ? SEVERITY_NOTE : SEVERITY_WARNING;
        audit_report_at(audit, (Finding){severity, "not-followed", unfollowed->knob, remedy},
                        unfollowed->origin, unfollowed->problem);
    }
}
