/* The maps that userMap() reads. */
#include "classad/user-map.h"
#include "config/config-private.h"

static bool define_map(Config *config, UserMaps *maps, const char *name, bool required, GError **error)
{
    g_autofree char *file_knob = g_strconcat("CLASSAD_USER_MAPFILE_", name, NULL);
    g_autofree char *data_knob = g_strconcat("CLASSAD_USER_MAPDATA_", name, NULL);
    g_autofree char *path = NULL;
    if (!config_get_string(config, file_knob, &path, error))
        return false;
    MacroOrigin origin = config_macro_origin(config, path ? file_knob : data_knob);
    g_autofree char *found = path ? macro_locate(path, origin) : NULL;
    if (found != NULL && !required && !g_file_test(found, G_FILE_TEST_EXISTS)) {
        macro_warn(&config->dialect, origin, "passed over the map %s, which is not here", path);
        return true;
    }
    g_autofree char *text = found ? macro_load_file(found, error) : config_expand(config, data_knob, error);
    if (text == NULL)
        return found != NULL && macro_origin_blame(origin, error);
    if (user_maps_define(maps, name, text, error))
        return true;
    g_prefix_error(error, "%s:", found ? found : data_knob);
    return macro_origin_blame(origin, error);
}

bool config_define_user_maps(Config *config, bool required, GError **error)
{
    g_auto(GStrv) names = NULL;
    if (!config_get_list(config, "NEGOTIATOR_CLASSAD_USER_MAP_NAMES", &names, error))
        return false;
    g_autoptr(UserMaps) maps = names != NULL ? user_maps_new() : NULL;
    macros_set_user_maps(config->macros, maps);
    for (char **name = names; name != NULL && *name != NULL; name++)
        if (!define_map(config, maps, *name, required, error))
            return false;
    return true;
}

const UserMaps *config_user_maps(const Config *config)
{
    return macros_user_maps(config->macros);
}
