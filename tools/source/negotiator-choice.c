#include "tools/source/negotiator-choice.h"

#include "htcondor/cedar/ads.h"
#include "tools/output/output.h"

#include <string.h>

static const char *name_of(const Ad *ad)
{
    return literal_text(ad, NAME("Name"));
}

static char *list_names(const GPtrArray *ads, const Ad *except)
{
    GString *names = g_string_new(NULL);
    for (guint i = 0; i < ads->len; i++)
        if (ads->pdata[i] != except)
            g_string_append_printf(names, "%s%s", names->len > 0 ? ", " : "", name_of(ads->pdata[i]));
    return g_string_free(names, false);
}

/* The first negotiator of a machine is named after it, and a further one is NAME@machine. */
static const Ad *main_one(const GPtrArray *ads)
{
    for (guint i = 0; i < ads->len; i++)
        if (strchr(name_of(ads->pdata[i]), '@') == NULL)
            return ads->pdata[i];
    return ads->len > 0 ? ads->pdata[0] : NULL;
}

/* NULL unless exactly one fits. */
static const Ad *named(const GPtrArray *ads, const char *wanted)
{
    const Ad *found = NULL;
    guint count = 0;
    for (guint i = 0; i < ads->len; i++) {
        const char *name = name_of(ads->pdata[i]);
        if (g_ascii_strcasecmp(name, wanted) == 0)
            return ads->pdata[i];
        /* HTCondor's negotiator keeps the quotes that NEGOTIATOR_NAME is often written with. */
        g_autoptr(GString) plain = g_string_new(name);
        g_string_replace(plain, "\"", "", 0);
        size_t length = strlen(wanted);
        if (g_ascii_strncasecmp(plain->str, wanted, length) == 0 &&
            (plain->str[length] == '@' || plain->str[length] == '\0')) {
            found = ads->pdata[i];
            count++;
        }
    }
    return count == 1 ? found : NULL;
}

bool negotiator_choose(GPtrArray *ads, const char *wanted, const Ad **chosen, GError **error)
{
    cedar_sort_by_name(ads);
    *chosen = wanted != NULL ? named(ads, wanted) : main_one(ads);
    g_autofree char *others = list_names(ads, *chosen);
    if (wanted != NULL && *chosen == NULL)
        return CEDAR_REFUSE(error, INVALID, "'%s' does not name one negotiator; the pool has %s", wanted,
                            ads->len > 0 ? others : "none");
    if (wanted != NULL)
        output_warning("this is the view of the negotiator %s", name_of(*chosen));
    else if (ads->len > 1)
        output_warning(
            "the pool has %u negotiators; this is the view of %s, and --pool-negotiator can choose %s",
            ads->len, name_of(*chosen), others);
    return true;
}
