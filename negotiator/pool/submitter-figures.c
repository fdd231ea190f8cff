#include "negotiator/pool/submitter-figures.h"

#include <string.h>

static const Name *const *figure_names(void)
{
    static const char *const texts[SUBMITTER_FIGURE_COUNT] = {
        [SUBMITTER_PRIORITY] = "SubmitterUserPrio",
        [SUBMITTER_USAGE] = "SubmitterUserResourcesInUse",
        [SUBMITTER_GROUP] = "SubmitterGroup",
        [SUBMITTER_GROUP_QUOTA] = "SubmitterGroupQuota",
        [SUBMITTER_GROUP_USAGE] = "SubmitterGroupResourcesInUse",
        [SUBMITTER_NEGOTIATING_GROUP] = "SubmitterNegotiatingGroup",
        [SUBMITTER_AUTOREGROUP] = "SubmitterAutoregroup",
        [SUBMITTOR_PRIORITY] = "SubmittorPrio",
        [REMOTE_PRIORITY] = "RemoteUserPrio",
        [REMOTE_USAGE] = "RemoteUserResourcesInUse",
        [REMOTE_GROUP] = "RemoteGroup",
        [REMOTE_GROUP_QUOTA] = "RemoteGroupQuota",
        [REMOTE_GROUP_USAGE] = "RemoteGroupResourcesInUse",
        [REMOTE_FLOOR] = "RemoteUserFloor",
    };
    static const Name *names[SUBMITTER_FIGURE_COUNT];
    static gsize made;
    if (g_once_init_enter(&made)) {
        for (size_t i = 0; i < SUBMITTER_FIGURE_COUNT; i++)
            names[i] = name_permanent(texts[i]);
        g_once_init_leave(&made, 1);
    }
    return names;
}

bool cycle_may_override(const Name *name)
{
    return figure_bit(name) != 0 || g_str_has_prefix(name->key->text, "request");
}

unsigned figure_bit(const Name *name)
{
    if (name->length < strlen("RemoteGroup") || (name->key->text[0] != 'r' && name->key->text[0] != 's'))
        return 0;
    const Name *const *names = figure_names();
    for (unsigned figure = 0; figure < SUBMITTER_FIGURE_COUNT; figure++)
        if (name_equal(names[figure], name))
            return 1U << figure;
    return 0;
}

static Value figure_value(const SubmitterFigures *values, SubmitterFigure figure)
{
    if (figure == SUBMITTER_PRIORITY || figure == SUBMITTOR_PRIORITY || figure == REMOTE_PRIORITY)
        return value_real(values->priority);
    if (figure == SUBMITTER_USAGE || figure == REMOTE_USAGE)
        return value_real(values->usage);
    if (figure == REMOTE_FLOOR)
        return value_truncated(values->floor);
    if (values->group == NULL)
        return VALUE_OF_UNDEFINED;
    switch (figure) {
    case SUBMITTER_GROUP:
    case REMOTE_GROUP:
        return value_cstring(values->group);
    case SUBMITTER_GROUP_QUOTA:
    case REMOTE_GROUP_QUOTA:
        return value_real(values->group_quota);
    case SUBMITTER_GROUP_USAGE:
    case REMOTE_GROUP_USAGE:
        return value_real(values->group_usage);
    case SUBMITTER_NEGOTIATING_GROUP:
        return value_cstring(values->negotiating_group);
    default:
        return value_boolean(values->autoregroup);
    }
}

size_t figure_overrides(const SubmitterFigures *values, unsigned figures, Override *out)
{
    const Name *const *names = figure_names();
    size_t count = 0;
    for (; figures != 0; figures &= figures - 1) {
        int figure = __builtin_ctz(figures);
        out[count++] = (Override){names[figure], figure_value(values, figure)};
    }
    return count;
}
