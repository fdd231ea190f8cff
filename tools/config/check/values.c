/* Values that their knob's type does not allow. */
#include "config/knobs.h"
#include "tools/config/check/check.h"

static const char *remedy_for(KnobType type)
{
    switch (type) {
    case KNOB_BOOLEAN:
        return "Write true or false.";
    case KNOB_NUMBER:
        return "Write a number, or arithmetic on numbers, with no unit.";
    case KNOB_EXPR:
        return "Correct the expression; `haggle eval` tries one out.";
    default:
        return "Correct the $(...) references.";
    }
}

static void check_value(ConfigCheck *check, const char *name, const Knob *knob)
{
    g_autofree char *undefined = config_undefined_reference(check->config, name);
    if (undefined != NULL && knob->type != KNOB_STRING && knob->type != KNOB_LIST)
        check_report(check,
                     (Finding){SEVERITY_WARNING, "undefined-macro", name,
                               "Define it, correct its name, or give it a default as in $(NAME:0)."},
                     "%s uses $(%s), which is not defined and gives nothing", name, undefined);

    g_autoptr(GError) error = NULL;
    if (config_check_type(check->config, name, knob->type, &error))
        return;
    /* A name that merely ends like a family's, in _LIMIT, may be the site's own macro. */
    bool may_be_other = knob_prefix_length(knob) == 0;
    if (!may_be_other || !check_is_mentioned(check, name))
        check_report_error(check,
                           (Finding){may_be_other ? SEVERITY_WARNING : SEVERITY_ERROR,
                                     knob->type == KNOB_EXPR ? "syntax" : "bad-value", name,
                                     remedy_for(knob->type)},
                           error);
}

void check_values(ConfigCheck *check)
{
    g_auto(GStrv) names = config_names(check->config);
    for (char **name = names; *name != NULL; name++) {
        const Knob *knob = knob_find(*name);
        if (knob != NULL)
            check_value(check, *name, knob);
    }
}
