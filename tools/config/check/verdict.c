/* Whether an HTCondor pool can switch to Haggle. It follows from the findings alone, so a gap that is closed
 * leaves the verdict when it leaves them. */
#include "tools/config/check/check.h"
#include "tools/config/check/coverage.h"

#include <string.h>

static bool concerns_peers(const KeptFinding *finding)
{
    return g_str_equal(finding->kind, KIND_SECURITY) || g_str_equal(finding->kind, KIND_DAEMON);
}

static bool stops_switch(const KeptFinding *finding)
{
    return finding->severity == SEVERITY_ERROR ||
           (finding->severity == SEVERITY_WARNING &&
            (concerns_peers(finding) || g_str_equal(finding->kind, KIND_FAILOVER)));
}

static bool changes_matches(const KeptFinding *finding)
{
    /* Other knobs of this kind do nothing under HTCondor either. */
    return finding->severity == SEVERITY_WARNING && g_str_equal(finding->kind, KIND_NOT_ACTED_ON) &&
           (finding->knob == NULL || coverage_names_knob(finding->knob));
}

static bool may_shut_out_peers(const KeptFinding *finding)
{
    return finding->severity == SEVERITY_NOTE && concerns_peers(finding);
}

bool finding_bears_on_switch(const KeptFinding *finding)
{
    return stops_switch(finding) || changes_matches(finding) || may_shut_out_peers(finding);
}

/* The first such finding and the number of the others, as a sentence. False if there is none. */
static bool add_reason(GString *verdict, const ConfigCheck *check, bool (*counts)(const KeptFinding *),
                       const char *opening)
{
    guint count = 0;
    for (guint i = 0; i < check->findings->len; i++) {
        const KeptFinding *finding = &g_array_index(check->findings, KeptFinding, i);
        if (counts(finding) && count++ == 0)
            g_string_append_printf(verdict, "%s: %s", opening, finding->problem);
    }
    if (count > 1)
        g_string_append_printf(verdict, " (and %u more above)", count - 1);
    if (count > 0)
        g_string_append_c(verdict, '.');
    return count > 0;
}

/* With --pool, only the knobs that Haggle knows are fetched. */
static bool is_partial(const ConfigCheck *check)
{
    for (const char *const *warning = config_warnings(check->config); *warning != NULL; warning++)
        if (strstr(*warning, "passed over LOCAL_CONFIG_") != NULL)
            return true;
    return snapshot_is_htcondor();
}

bool check_verdict(const ConfigCheck *check, char **text)
{
    GString *verdict = g_string_new(NULL);
    bool can_switch = !add_reason(verdict, check, stops_switch, "This pool cannot switch to Haggle as it is");
    if (can_switch) {
        g_string_append(verdict, "This pool can switch to Haggle.");
        add_reason(verdict, check, changes_matches, " Its matches may change");
        add_reason(verdict, check, may_shut_out_peers, " See that no peer depends on this");
        if (is_partial(check))
            g_string_append(verdict, " Not all of its configuration was read, so check again on its central "
                                     "manager, with --config.");
    }
    *text = g_strdelimit(g_string_free(verdict, false), "\r\n", ' ');
    return can_switch;
}
