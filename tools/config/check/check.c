/* Running the parts of the check, and printing what they find. */
#include "tools/config/check/check.h"

#include "config/knobs.h"
#include "negotiator/rules/rules.h"
#include "tools/command/config-options.h"
#include "tools/output/json.h"
#include "tools/output/output.h"
#include "tools/output/terminal.h"

#include <string.h>

static const struct {
    const char *name;
    Style style;
} severities[] = {
    [SEVERITY_ERROR] = {"error", STYLE_BAD},
    [SEVERITY_WARNING] = {"warning", STYLE_WARNING},
    [SEVERITY_NOTE] = {"note", STYLE_DIM},
};

static void kept_finding_clear(gpointer data)
{
    KeptFinding *kept = data;
    g_free(kept->knob);
    g_free(kept->problem);
    g_free(kept->remedy);
}

void check_report_at(ConfigCheck *check, Finding finding, MacroOrigin origin, const char *problem)
{
    KeptFinding kept = {
        .severity = finding.severity,
        .kind = finding.kind,
        .origin = origin,
        .knob = g_strdup(finding.knob),
        .problem = g_strdup(problem),
        .remedy = g_strdup(finding.remedy),
    };
    g_array_append_val(check->findings, kept);
}

void check_report(ConfigCheck *check, Finding finding, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *problem = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    MacroOrigin origin =
        finding.knob ? config_macro_origin(check->config, finding.knob) : (MacroOrigin){"configuration", 0};
    check_report_at(check, finding, origin, problem);
}

/* The knob that an error's "file:line: KNOB" blames, and in *problem the message from there on. */
static char *blamed_knob(const Config *config, const char *message, const char **problem)
{
    for (const char *gap = strstr(message, ": "); gap != NULL; gap = strstr(gap + 1, ": ")) {
        g_autofree char *knob = g_strndup(gap + 2, strcspn(gap + 2, ": "));
        g_autofree char *origin = config_origin(config, knob);
        if (g_str_has_prefix(message, origin) && message + strlen(origin) == gap) {
            *problem = gap + 2;
            return g_steal_pointer(&knob);
        }
    }
    return NULL;
}

static bool is_reported(const ConfigCheck *check, const char *problem)
{
    for (guint i = 0; i < check->findings->len; i++)
        if (g_ascii_strcasecmp(g_array_index(check->findings, KeptFinding, i).problem, problem) == 0)
            return true;
    return false;
}

void check_report_error(ConfigCheck *check, Finding finding, const GError *error)
{
    const char *problem = error->message;
    g_autofree char *knob = blamed_knob(check->config, error->message, &problem);
    if (knob != NULL)
        finding.knob = knob;
    if (!is_reported(check, problem))
        check_report(check, finding, "%s", problem);
}

static guint count_of(const ConfigCheck *check, Severity severity)
{
    guint count = 0;
    for (guint i = 0; i < check->findings->len; i++)
        count += g_array_index(check->findings, KeptFinding, i).severity == severity;
    return count;
}

const Expr *check_own_expr(const ConfigCheck *check, const char *knob)
{
    const Expr *expr = NULL;
    g_autofree char *text = config_expand(check->config, knob, NULL);
    if (config_is_set(check->config, knob) && g_strcmp0(text, knob_find(knob)->default_value) != 0)
        config_get_expr(check->config, knob, &expr, NULL);
    return expr;
}

static GHashTable *words_in_values(const Config *config)
{
    GHashTable *words = g_hash_table_new_full(macro_name_hash, macro_name_equal, g_free, NULL);
    g_auto(GStrv) names = config_names(config);
    for (char **name = names; *name != NULL; name++) {
        g_autofree char *value = g_strdup(config_raw_value(config, *name));
        g_autofree GStrv found =
            macro_split_list(g_strcanon(value, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "_.", ' '));
        for (char **word = found; *word != NULL; word++)
            g_hash_table_add(words, *word);
    }
    return words;
}

bool check_is_mentioned(const ConfigCheck *check, const char *word)
{
    return g_hash_table_contains(check->words, word);
}

/* Ranges, and the rules' own knobs, are known only to the code that reads them. */
static void try_policy(ConfigCheck *check)
{
    g_autoptr(GError) error = NULL;
    g_autoptr(Policy) policy = policy_new(check->config, &error);
    if (policy == NULL)
        check_report_error(check, (Finding){SEVERITY_ERROR, "bad-value", NULL, "Correct the value."}, error);
}

static int compare_places(gconstpointer a, gconstpointer b)
{
    MacroOrigin first = ((const KeptFinding *)a)->origin;
    MacroOrigin second = ((const KeptFinding *)b)->origin;
    int order = strcmp(first.source, second.source);
    return order != 0 ? order : (first.line > second.line) - (first.line < second.line);
}

static void print_json(const ConfigCheck *check)
{
    g_autoptr(Json) json = json_new_object();
    json_integer(json, "slots", check->slots->len);
    json_integer(json, "jobs", check->jobs->len);
    if (check->for_htcondor) {
        g_autofree char *verdict = NULL;
        json_boolean(json, "can_switch", check_verdict(check, &verdict));
        json_string(json, "verdict", verdict);
    }
    json_begin_array(json, "findings");
    for (guint i = 0; i < check->findings->len; i++) {
        const KeptFinding *kept = &g_array_index(check->findings, KeptFinding, i);
        json_begin_object(json, NULL);
        json_string(json, "severity", severities[kept->severity].name);
        json_string(json, "kind", kept->kind);
        json_string(json, "knob", kept->knob);
        json_string(json, "file", kept->origin.source);
        json_integer(json, "line", kept->origin.line);
        json_string(json, "problem", kept->problem);
        json_string(json, "remedy", kept->remedy);
        json_end_object(json);
    }
    json_end_array(json);
}

static void print_text(const ConfigCheck *check)
{
    for (guint i = 0; i < check->findings->len; i++) {
        const KeptFinding *kept = &g_array_index(check->findings, KeptFinding, i);
        g_autofree char *place = macro_origin_text(kept->origin);
        output_safe_printf("%s: ", place);
        output_printf("%s%s%s: ", terminal_style(severities[kept->severity].style),
                      severities[kept->severity].name, terminal_style(STYLE_PLAIN));
        output_safe_printf("%s\n    %s\n", kept->problem, kept->remedy);
    }
    if (check->findings->len == 0)
        output_text("No problems found.");
    for (size_t severity = 0; check->findings->len > 0 && severity < G_N_ELEMENTS(severities); severity++) {
        guint count = count_of(check, (Severity)severity);
        output_printf("%u %s%s%s", count, severities[severity].name, count == 1 ? "" : "s",
                      severity == SEVERITY_NOTE ? "." : ", ");
    }
    output_text(check->slots->len > 0 ? "\n" : " Give --slots and --jobs to try the ranks on a pool.\n");
    if (check->for_htcondor) {
        g_autofree char *verdict = NULL;
        check_verdict(check, &verdict);
        output_safe_printf("%s\n", verdict);
    }
}

static bool starts_haggle_as_negotiator(const Config *config)
{
    g_auto(GStrv) arguments = NULL;
    config_get_list(config, "NEGOTIATOR_ARGS", &arguments, NULL);
    return arguments != NULL && g_strv_contains((const char *const *)arguments, "htcondor");
}

static GArray *findings_new(void)
{
    GArray *findings = g_array_new(false, false, sizeof(KeptFinding));
    g_array_set_clear_func(findings, kept_finding_clear);
    return findings;
}

static void run_parts(ConfigCheck *check)
{
    check->words = words_in_values(check->config);
#define CHECK(name) check_##name(check);
#include "tools/config/check/checks.def"
#undef CHECK
    g_clear_pointer(&check->groups, group_tree_free);
    try_policy(check);
    g_clear_pointer(&check->words, g_hash_table_unref);
}

/* Adds what bears on the switch, and only that negotiator's knobs cause. */
static void check_further_negotiator(ConfigCheck *check, const char *local_name)
{
    ConfigSources sources = config_options_given();
    sources.local_name = local_name;
    g_autoptr(GError) error = NULL;
    g_autoptr(Config) config = config_load(&sources, &error);
    if (config == NULL) {
        check_report(check, (Finding){SEVERITY_ERROR, "bad-value", NULL, "Correct the value."},
                     "for the negotiator %s, %s", local_name, error->message);
        return;
    }
    g_autoptr(GArray) findings = findings_new();
    ConfigCheck further = *check;
    further.config = config;
    further.findings = findings;
    further.is_further_negotiator = true;
    run_parts(&further);
    for (guint i = 0; i < findings->len; i++) {
        const KeptFinding *kept = &g_array_index(findings, KeptFinding, i);
        if (!finding_bears_on_switch(kept) || is_reported(check, kept->problem))
            continue;
        g_autofree char *problem = g_strdup_printf("for the negotiator %s, %s", local_name, kept->problem);
        check_report_at(check, (Finding){kept->severity, kept->kind, kept->knob, kept->remedy},
                        (MacroOrigin){g_intern_string(kept->origin.source), kept->origin.line}, problem);
    }
}

bool config_check_run(const Snapshot *snapshot, bool for_htcondor, bool as_json)
{
    g_autoptr(GPtrArray) none = g_ptr_array_new();
    g_autoptr(GArray) findings = findings_new();
    ConfigCheck check = {
        .config = snapshot->config,
        .slots = snapshot->slots ? snapshot->slots : none,
        .jobs = snapshot->jobs ? snapshot->jobs : none,
        .accounts = snapshot->accounts ? snapshot->accounts : none,
        .now = snapshot->now,
        .for_htcondor = for_htcondor || starts_haggle_as_negotiator(snapshot->config),
        .for_live_pool = snapshot->home != NULL || (snapshot->live & SNAPSHOT_CONFIG),
        .findings = findings,
    };
    run_parts(&check);
    bool reads_further = check.for_htcondor && (snapshot_in_files() & SNAPSHOT_CONFIG);
    g_auto(GStrv) further = reads_further ? further_negotiators(check.config) : NULL;
    for (char **name = further; name != NULL && *name != NULL; name++)
        check_further_negotiator(&check, *name);
    g_array_sort(findings, compare_places);
    (as_json ? print_json : print_text)(&check);
    return count_of(&check, SEVERITY_NOTE) == findings->len;
}
