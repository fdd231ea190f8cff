/* Templates that are not known, and whatever else HTCondor's daemons would not read as Haggle does. */
#include "config/templates.h"

#include "tools/config/check/check.h"

#define HAGGLE_ONLY "haggle-only"

static const char *nearest_template(const Audit *audit, const TemplateUse *use)
{
    Suggestion suggestion = {.typed = use->name};
    template_suggest(&suggestion, use->category, !audit->for_htcondor);
    return suggestion.nearest;
}

static void report_unknown(Audit *audit, const TemplateUse *use)
{
    const char *nearest = nearest_template(audit, use);
    g_autofree char *remedy =
        nearest != NULL ? g_strdup_printf("Did you mean %s?", nearest) : g_strdup("Write out its knobs.");
    g_autofree char *problem = g_strdup_printf(
        "%s no template %s : %s",
        audit->for_htcondor ? "HTCondor's daemons do not start, as they know" : "Haggle knows", use->category,
        use->name);
    Severity severity = audit->for_htcondor ? SEVERITY_ERROR : SEVERITY_WARNING;
    audit_report_at(audit, (Finding){severity, "unknown-template", NULL, remedy}, use->origin, problem);
}

static void report_own(Audit *audit, const TemplateUse *use)
{
    g_autofree char *problem = g_strdup_printf(
        "%s : %s is Haggle's own template, which HTCondor's daemons refuse", use->category, use->name);
    audit_report_at(audit,
                    (Finding){SEVERITY_ERROR, HAGGLE_ONLY, NULL,
                              "Write out the knobs that `haggle config --policies` lists for it."},
                    use->origin, problem);
}

/* HTCondor's daemons never see the options of this command. */
static bool is_in_file(MacroOrigin origin)
{
    return origin.line > 0;
}

static void check_use(Audit *audit, const TemplateUse *use)
{
    if (template_is_htcondors(use->category, use->name))
        return;
    if (template_find(use->category, use->name) == NULL)
        report_unknown(audit, use);
    else if (audit->for_htcondor && is_in_file(use->origin) && !use->is_guarded)
        report_own(audit, use);
}

void audit_templates(Audit *audit)
{
    size_t count = 0;
    const TemplateUse *uses = config_template_uses(audit->config, &count);
    for (size_t i = 0; i < count; i++)
        check_use(audit, &uses[i]);
    const Extension *extensions = config_extensions(audit->config, &count);
    for (size_t i = 0; audit->for_htcondor && i < count; i++) {
        g_autofree char *problem = g_strconcat("HTCondor's daemons do not read ", extensions[i].form, NULL);
        audit_report_at(audit, (Finding){SEVERITY_ERROR, HAGGLE_ONLY, NULL, extensions[i].remedy},
                        extensions[i].origin, problem);
    }
}
