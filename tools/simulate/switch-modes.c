#include "tools/simulate/switch-modes.h"

const char *const switch_mode_names[] = {"HTCondor", "Haggle drop-in", "Haggle exact", NULL};

/* The build makes a string of each installed file. Each mode has one file more than the one before. */
static const struct {
    const char *name, *text;
} files[] = {
    {"--compare", "NEGOTIATOR = condor_negotiator\n"},
    {
        "99-haggle.conf",
#include "htcondor/99-haggle.conf.inc"
    },
    {
        "99-haggle-exact.conf",
#include "htcondor/99-haggle-exact.conf.inc"
    },
};
G_STATIC_ASSERT(G_N_ELEMENTS(files) + 1 == G_N_ELEMENTS(switch_mode_names));

bool switch_mode_apply(Config *config, guint mode, GError **error)
{
    for (guint i = 0; i < G_N_ELEMENTS(files) && i <= mode; i++)
        if (!config_read_text(config, files[i].name, files[i].text, error))
            return false;
    return true;
}
