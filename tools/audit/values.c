/* Values that their knob's type does not allow. */
#include "config/knobs.h"
#include "config/templates.h"
#include "tools/audit/audit.h"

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

static void check_value(Audit *audit, const char *name, const Knob *knob)
{
    g_autofree char *undefined = config_undefined_reference(audit->config, name);
    if (undefined != NULL && knob->type != KNOB_STRING && knob->type != KNOB_LIST)
        audit_report(audit,
                     (Finding){SEVERITY_WARNING, "undefined-macro", name,
                               "Define it, correct its name, or give it a default as in $(NAME:0)."},
                     "%s uses $(%s), which is not defined and gives nothing", name, undefined);

    g_autoptr(GError) error = NULL;
    if (config_check_type(audit->config, name, knob->type, &error))
        return;
    /* A name that merely ends like a family's, in _LIMIT, may be the site's own macro. */
    bool may_be_other = knob_prefix_length(knob) == 0;
    if (!may_be_other || !audit_is_mentioned(audit, name))
        audit_report_error(audit,
                           (Finding){may_be_other ? SEVERITY_WARNING : SEVERITY_ERROR,
                                     knob->type == KNOB_EXPR ? "syntax" : "bad-value", name,
                                     remedy_for(knob->type)},
                           error);
}

/* Most that Haggle lacks are for other daemons, so only security and near misses are reported. */
static void check_template(Audit *audit, const UnknownTemplate *unknown)
{
    Suggestion suggestion = {.typed = unknown->name};
    size_t count = 0;
    const Template *templates = template_table(&count);
    for (size_t i = 0; i < count; i++)
        if (macro_name_equal(templates[i].category, unknown->category))
            suggestion_offer(&suggestion, templates[i].name);
    bool is_security = macro_name_equal(unknown->category, "SECURITY");
    if (!is_security && suggestion.nearest == NULL)
        return;
    g_autofree char *remedy = suggestion.nearest ? g_strdup_printf("Did you mean %s?", suggestion.nearest)
                                                 : g_strdup("Write out its SEC_ and ALLOW_ knobs.");
    Severity severity = is_security && audit->for_htcondor ? SEVERITY_ERROR : SEVERITY_WARNING;
    g_autofree char *problem =
        g_strdup_printf("Haggle knows no template %s : %s", unknown->category, unknown->name);
    audit_report_at(audit, (Finding){severity, "unknown-template", NULL, remedy}, unknown->origin, problem);
}

void audit_values(Audit *audit)
{
    g_auto(GStrv) names = config_names(audit->config);
    for (char **name = names; *name != NULL; name++) {
        const Knob *knob = knob_find(*name);
        if (knob != NULL)
            check_value(audit, *name, knob);
    }
    size_t count = 0;
    const UnknownTemplate *unknown = config_unknown_templates(audit->config, &count);
    for (size_t i = 0; i < count; i++)
        check_template(audit, &unknown[i]);
}
