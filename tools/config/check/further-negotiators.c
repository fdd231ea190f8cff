/* The negotiators beside the first, which start to run Haggle when NEGOTIATOR does. */
#include "tools/config/check/check.h"

static char *local_name_of(const Config *config, const char *daemon)
{
    g_autofree char *knob = g_strconcat(daemon, "_ARGS", NULL);
    g_auto(GStrv) arguments = NULL;
    config_get_list(config, knob, &arguments, NULL);
    for (char **word = arguments; word != NULL && *word != NULL; word++)
        if (g_str_has_suffix(*word, "-local-name") && word[1] != NULL)
            return g_strdup(word[1]);
    return g_strdup(daemon);
}

GStrv further_negotiators(const Config *config)
{
    g_autoptr(GStrvBuilder) names = g_strv_builder_new();
    g_auto(GStrv) daemons = NULL;
    config_get_list(config, "DAEMON_LIST", &daemons, NULL);
    for (char **daemon = daemons; daemon != NULL && *daemon != NULL; daemon++) {
        const char *program = config_raw_value(config, *daemon);
        if (program == NULL || !macro_name_equal(program, "$(NEGOTIATOR)"))
            continue;
        g_autofree char *name = local_name_of(config, *daemon);
        g_strv_builder_add(names, name);
    }
    return g_strv_builder_end(names);
}
