/* haggle config: the values of knobs, the lists of knobs and policies, and the way into `config check`. */
#include "config/knobs.h"
#include "config/suggest.h"
#include "config/templates.h"
#include "negotiator/ads/attributes.h"
#include "tools/command/command.h"
#include "tools/config/check/check.h"
#include "tools/output/json.h"
#include "tools/output/output.h"

#include <string.h>

static gboolean as_json, values_only, lists_knobs, lists_attributes, lists_policies, for_htcondor;

static const GOptionEntry options[] = {
    {"json", 0, 0, G_OPTION_ARG_NONE, &as_json, "Print values or findings as JSON", NULL},
    {"value", 0, 0, G_OPTION_ARG_NONE, &values_only, "Print each value alone", NULL},
    {"knobs", 0, 0, G_OPTION_ARG_NONE, &lists_knobs, "List the knobs that Haggle acts on", NULL},
    {"attribute-types", 0, 0, G_OPTION_ARG_NONE, &lists_attributes,
     "List the attributes of ads that it acts on", NULL},
    {"policies", 0, 0, G_OPTION_ARG_NONE, &lists_policies, "List the named policies", NULL},
    {"htcondor", 0, 0, G_OPTION_ARG_NONE, &for_htcondor, "Check for use in an HTCondor pool", NULL},
    G_OPTION_ENTRY_NULL,
};

static void print_markdown_cell(const char *text, const char *quote, const char *special, const char *escaped)
{
    g_autoptr(GString) cell = g_string_new(text);
    g_string_replace(cell, "|", "\\|", 0);
    if (special != NULL)
        g_string_replace(cell, special, escaped, 0);
    if (*text == '\0')
        quote = "";
    output_printf(" %s%s%s |", quote, cell->str, quote);
}

static void print_knobs(void)
{
    output_text(
        "# Knobs\n\n"
        "A *knob* is a setting of the [configuration](configuration.md). These are the knobs that Haggle\n"
        "acts on, as `haggle config --knobs` prints them. A part such as `<group>` stands for a name of\n"
        "yours. [Terms](terms.md) and [Fair share](fair-share.md) define the words used here.\n");
    size_t count = 0;
    const Knob *knobs = knob_table(&count);
    for (size_t i = 0; i < count; i++) {
        if (i == 0 || knobs[i].topic != knobs[i - 1].topic)
            output_printf("\n## %s\n\n| Knob | Type | Default | Meaning |\n| --- | --- | --- | --- |\n",
                          knobs[i].topic);
        output_printf("| `%s` | %s |", knobs[i].name, knob_type_name(knobs[i].type));
        print_markdown_cell(knobs[i].default_value, "`", NULL, NULL);
        print_markdown_cell(knobs[i].help, "", "<", "\\<");
        output_text("\n");
    }
}

static void print_attributes(void)
{
    output_text(
        "# Attributes\n\n"
        "These are the attributes of ads that Haggle acts on, as `haggle config --attribute-types` prints\n"
        "them. A value of another type gets [a warning](formats.md#attributes-of-the-wrong-type), and the\n"
        "last column says what then goes wrong.\n\n"
        "- *Open* means that the value may read attributes that its own ad lacks, as a job's\n"
        "  `Rank = Mips` reads the slot's.\n"
        "- `<resource>` is any name in a slot's `MachineResources`.\n"
        "- What is *cut* from a partitionable slot is the part of it that a job takes.\n"
        "- A *domain*, for affinity and gangs, is the slots with one value of a key, such as one rack.\n");
    size_t count = 0;
    const AttributeRow *rows = attribute_table(&count);
    for (size_t i = 0; i < count; i++) {
        AdKinds kind = rows[i].kind;
        if (i == 0 || kind != rows[i - 1].kind)
            output_printf("\n## %s\n\n| Attribute | Type | With another type |\n| --- | --- | --- |\n",
                          kind == AD_SLOT      ? "Slots"
                          : kind == AD_JOB     ? "Jobs"
                          : kind == AD_ACCOUNT ? "Accounts"
                                               : "Machine types and job streams");
        output_printf("| `%s` | %s%s | %s |\n", rows[i].name, attribute_type_text(rows[i].type),
                      rows[i].scope == READS_ITSELF ? "" : "; open", rows[i].consequence);
    }
}

static bool print_policy(const Template *policy, GError **error)
{
    g_autoptr(Config) config = config_new();
    g_autofree char *line = g_strdup_printf("use %s : %s", policy->category, policy->name);
    if (!config_read_text(config, policy->name, line, error))
        return false;
    output_printf("%s\n    # %s\n", line, policy->help);
    g_auto(GStrv) names = config_names(config);
    for (char **name = names; *name != NULL; name++)
        if (knob_find(*name) != NULL)
            output_printf("    %s = %s\n", *name, config_raw_value(config, *name));
    return true;
}

static bool print_policies(GError **error)
{
    size_t count = 0;
    const Template *templates = template_table(&count);
    for (size_t i = 0; i < count; i++)
        if (templates[i].help != NULL && !print_policy(&templates[i], error))
            return false;
    return true;
}

static bool is_known(const Config *config, const char *name)
{
    const Knob *knob = knob_find(name);
    return config_raw_value(config, name) != NULL || (knob != NULL && !knob_is_family(knob));
}

static void warn_not_defined(const Config *config, const char *name)
{
    Suggestion suggestion = {.typed = name};
    g_auto(GStrv) names = config_names(config);
    for (char **other = names; *other != NULL; other++)
        suggestion_offer(&suggestion, *other);
    knob_suggest(&suggestion);
    g_autofree char *hint = suggestion_hint(&suggestion);
    output_warning("%s is not defined%s", name, hint);
}

static bool print_value(const Config *config, const char *name, Json *json, GError **error)
{
    g_autofree char *value = config_expand(config, name, error);
    if (value == NULL)
        return false;
    const char *raw = config_raw_value(config, name);
    MacroOrigin origin = config_macro_origin(config, name);
    if (json != NULL) {
        json_begin_object(json, NULL);
        json_string(json, "knob", name);
        json_string(json, "value", value);
        json_string(json, "raw", raw ? raw : "");
        json_string(json, "file", origin.source);
        json_integer(json, "line", origin.line);
        json_end_object(json);
    } else if (values_only) {
        output_safe_printf("%s\n", value);
    } else {
        g_autofree char *place = macro_origin_text(origin);
        output_safe_printf("%s = %s\n # at: %s\n", name, value, place);
        if (raw != NULL && strcmp(raw, value) != 0)
            output_safe_printf(" # raw: %s\n", raw);
    }
    return true;
}

/* A name that fails does not hide the others. */
static bool print_values(const Config *config, char **names)
{
    g_autoptr(Json) json = as_json ? json_new() : NULL;
    if (json != NULL)
        json_begin_array(json, NULL);
    bool all_printed = true;
    for (char **name = names; *name != NULL; name++) {
        g_autoptr(GError) error = NULL;
        if (is_known(config, *name) && print_value(config, *name, json, &error))
            continue;
        all_printed = false;
        if (error != NULL)
            output_warning("%s", error->message);
        else
            warn_not_defined(config, *name);
    }
    if (json != NULL)
        json_end_array(json);
    return all_printed;
}

static bool run(int argc, char **argv, GError **error)
{
    const SnapshotParts pool_parts = SNAPSHOT_SLOTS | SNAPSHOT_JOBS | SNAPSHOT_ACCOUNTS;
    const GOptionEntry *tables[] = {options, snapshot_options(SNAPSHOT_CONFIG | pool_parts), NULL};
    if (!command_parse(&command_config, tables, &argc, &argv, error))
        return false;
    bool checks = argc > 1 && strcmp(argv[1], "check") == 0;
    int operands_allowed = lists_knobs || lists_attributes || lists_policies ? 0 : checks ? 1 : argc;
    if (argc - 1 > operands_allowed)
        return usage_error(error, "unexpected argument '%s'%s", argv[operands_allowed + 1],
                           checks ? "; a file goes after --config" : "");
    if (lists_knobs) {
        print_knobs();
        return true;
    }
    if (lists_attributes) {
        print_attributes();
        return true;
    }
    if (lists_policies)
        return print_policies(error);

    g_autoptr(Snapshot) snapshot =
        snapshot_load(SNAPSHOT_CONFIG | (checks ? snapshot_given() & pool_parts : 0), error);
    if (snapshot == NULL)
        return false;
    if (checks)
        return config_check_run(snapshot, for_htcondor || snapshot_is_htcondor(), as_json);
    g_auto(GStrv) names = argc > 1 ? g_strdupv(argv + 1) : config_names(snapshot->config);
    return print_values(snapshot->config, names);
}

const Command command_config = {
    .name = "config",
    .arguments = "[OPTION...] [KNOB... | check]",
    .summary = "Show knobs and where they were set, or check a configuration",
    .example = "haggle config check --config /etc/condor/condor_config --slots slots.ads",
    .run = run,
};
