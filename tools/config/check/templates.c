/* Templates that are not known, and whatever else HTCondor's daemons would not read as Haggle does. */
#include "config/templates.h"

#include "tools/config/check/check.h"

#define HAGGLE_ONLY "haggle-only"

static const char *nearest_template(const ConfigCheck *check, const TemplateUse *use)
{
    Suggestion suggestion = {.typed = use->name};
    template_suggest(&suggestion, use->category, !check->for_htcondor);
    return suggestion.nearest;
}

static void report_unknown(ConfigCheck *check, const TemplateUse *use)
{
    const char *nearest = nearest_template(check, use);
    g_autofree char *remedy =
        nearest != NULL ? g_strdup_printf("Did you mean %s?", nearest) : g_strdup("Write out its knobs.");
    g_autofree char *problem = g_strdup_printf(
        "%s no template %s : %s",
        check->for_htcondor ? "HTCondor's daemons do not start, as they know" : "Haggle knows", use->category,
        use->name);
    Severity severity = check->for_htcondor ? SEVERITY_ERROR : SEVERITY_WARNING;
    check_report_at(check, (Finding){severity, "unknown-template", NULL, remedy}, use->origin, problem);
}

static void report_own(ConfigCheck *check, const TemplateUse *use)
{
    g_autofree char *problem = g_strdup_printf(
        "%s : %s is Haggle's own template, which HTCondor's daemons refuse", use->category, use->name);
    check_report_at(check,
                    (Finding){SEVERITY_ERROR, HAGGLE_ONLY, NULL,
                              "Write out the knobs that `haggle config --policies` lists for it."},
                    use->origin, problem);
}

/* HTCondor's daemons never see the options of this command. */
static bool is_in_file(MacroOrigin origin)
{
    return origin.line > 0;
}

static void check_use(ConfigCheck *check, const TemplateUse *use)
{
    if (template_is_htcondors(use->category, use->name))
        return;
    if (template_find(use->category, use->name) == NULL)
        report_unknown(check, use);
    else if (check->for_htcondor && is_in_file(use->origin) && !use->is_guarded)
        report_own(check, use);
}

void check_templates(ConfigCheck *check)
{
    size_t count = 0;
    const TemplateUse *uses = config_template_uses(check->config, &count);
    for (size_t i = 0; i < count; i++)
        check_use(check, &uses[i]);
    const Extension *extensions = config_extensions(check->config, &count);
    for (size_t i = 0; check->for_htcondor && i < count; i++) {
        g_autofree char *problem = g_strconcat("HTCondor's daemons do not read ", extensions[i].form, NULL);
        check_report_at(check, (Finding){SEVERITY_ERROR, HAGGLE_ONLY, NULL, extensions[i].remedy},
                        extensions[i].origin, problem);
    }
}
