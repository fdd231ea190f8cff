#include "negotiator/ads/defaults.h"

#include "classad/eval.h"
#include "classad/literal.h"
#include "negotiator/ads/requests.h"

#include <string.h>

static const char slot_constants[] = "[Cpus = 1; Rank = 0.0]";
static const char job_constants[] = "[JobStatus = 1; RequestCpus = 1; RequestMemory = 1; RequestDisk = 1]";

/* As strings these would be passed over or misread: "2GB" would be cut as 2 MiB. */
static const char *const slot_unquoted[] = {"Cpus",    "Memory", "Disk",         "GPUs", "PartitionableSlot",
                                            "MaxJobs", "Start",  "Requirements", "Rank"};
static const char *const job_unquoted[] = {"RequestCpus", "RequestMemory", "RequestDisk",  "RequestGPUs",
                                           "RequireGPUs", "JobStatus",     "JobPrio",      "Requirements",
                                           "Rank",        "Affinity",      "AntiAffinity", "OnePerMachine"};

struct Defaults {
    char *domain;
    Evaluator *evaluator;
    const Ad *slot, *job; /* the constants */
    const Name *slot_unquoted[G_N_ELEMENTS(slot_unquoted)], *job_unquoted[G_N_ELEMENTS(job_unquoted)];
    GHashTable *parsed; /* text -> Expr, so that like ads share their Requirements */
};

/* An ad being completed. Nothing is built until something is missing. Reads see the ad as it was given. */
typedef struct {
    Defaults *defaults;
    const Ad *ad;
    AdBuilder *builder;
} AdCompletion;

Defaults *defaults_new(const Config *config, GError **error)
{
    char *domain = NULL;
    if (config_is_set(config, "UID_DOMAIN") && !config_get_string(config, "UID_DOMAIN", &domain, error))
        return NULL;
    Defaults *defaults = g_new(Defaults, 1);
    *defaults = (Defaults){
        .domain = domain != NULL ? domain : g_strdup("localhost"),
        .evaluator = evaluator_new_with_maps(0, config_user_maps(config)),
        .slot = ad_parse(slot_constants, strlen(slot_constants), NULL, NULL),
        .job = ad_parse(job_constants, strlen(job_constants), NULL, NULL),
        .parsed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, (GDestroyNotify)expr_unref),
    };
    for (size_t i = 0; i < G_N_ELEMENTS(slot_unquoted); i++)
        defaults->slot_unquoted[i] = name_permanent(slot_unquoted[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(job_unquoted); i++)
        defaults->job_unquoted[i] = name_permanent(job_unquoted[i]);
    /* The cycle adds recent starts to this; whatever else reads Requirements sees it as it is. */
    if (config_is_set(config, "JOB_LOAD_ADJUSTMENT")) {
        g_autoptr(ConstAd) usual = defaults->slot;
        AdBuilder *slot = ad_builder_new(usual);
        ad_builder_take(slot, NAME("AdjustedLoadAvg"), expr_parse_trusted("MY.LoadAvg ?: 0.0"));
        defaults->slot = ad_builder_end(slot);
    }
    return defaults;
}

void defaults_free(Defaults *defaults)
{
    if (defaults == NULL)
        return;
    g_free(defaults->domain);
    evaluator_free(defaults->evaluator);
    ad_unref(defaults->slot);
    ad_unref(defaults->job);
    g_hash_table_unref(defaults->parsed);
    g_free(defaults);
}

const char *defaults_domain(const Defaults *defaults)
{
    return defaults->domain;
}

static AdBuilder *edit(AdCompletion *completion)
{
    if (completion->builder == NULL)
        completion->builder = ad_builder_new(completion->ad);
    return completion->builder;
}

static bool finish(AdCompletion *completion, const Ad **ad)
{
    if (completion->builder != NULL) {
        *ad = ad_builder_end(completion->builder);
        ad_unref(completion->ad);
    }
    evaluator_reset(completion->defaults->evaluator);
    return true;
}

static bool lacks(const AdCompletion *completion, const Name *name)
{
    return ad_lookup(completion->ad, name) == NULL;
}

/* NULL unless it is a string with something in it. */
static const char *text_of(const AdCompletion *completion, const Name *name)
{
    const char *text = ad_string(completion->defaults->evaluator, completion->ad, name, "");
    return *text != '\0' ? text : NULL;
}

static bool is_quoted(const AdCompletion *completion, const Name *name)
{
    return literal_string(completion->ad, name) != NULL;
}

/* HTCondor's own ads have the status and the number, and one odd ad among those must not stop a pool's cycle.
 */
static bool is_typed(const AdCompletion *completion, const Name *status, const Name *number)
{
    return lacks(completion, status) || lacks(completion, NAME("Requirements")) ||
           is_quoted(completion, number);
}

static bool check_unquoted(const AdCompletion *completion, const Name *const *names, size_t count,
                           GError **error)
{
    for (size_t i = 0; i < count; i++) {
        if (!is_quoted(completion, names[i]))
            continue;
        g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_INVALID,
                    "%s is a string: write a number or an expression, with no quotes and no unit (in JSON, "
                    "an expression is \"\\/Expr(...)\\/\")",
                    names[i]->text);
        return false;
    }
    return true;
}

static bool check_no_submit_commands(const AdCompletion *completion, GError **error)
{
    const Name *const spellings[][2] = {{NAME("request_cpus"), NAME("RequestCpus")},
                                        {NAME("request_memory"), NAME("RequestMemory")},
                                        {NAME("request_disk"), NAME("RequestDisk")},
                                        {NAME("request_gpus"), NAME("RequestGPUs")}};
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        if (lacks(completion, spellings[i][0]) || !lacks(completion, spellings[i][1]))
            continue;
        g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_INVALID, "%s is a submit command: in an ad, write %s",
                    spellings[i][0]->text, spellings[i][1]->text);
        return false;
    }
    return true;
}

static void set_joined(AdCompletion *completion, const Name *name, const char *local, const char *domain)
{
    g_autofree char *text = g_strconcat(local, "@", domain, NULL);
    ad_builder_set_string(edit(completion), name, text);
}

static void set_local_part(AdCompletion *completion, const Name *name, const char *address)
{
    g_autofree char *local = g_strndup(address, strcspn(address, "@"));
    ad_builder_set_string(edit(completion), name, local);
}

static void supply_constants(AdCompletion *completion, const Ad *constants)
{
    AdIter iter = {.ad = constants};
    const Name *name;
    const Expr *expr;
    while (ad_iter_next(&iter, &name, &expr))
        if (lacks(completion, name))
            ad_builder_take(edit(completion), name, expr_ref(expr));
}

static void set_requirements(AdCompletion *completion, const char *text)
{
    enum {
        MAX_PARSED = 1024
    };
    GHashTable *parsed = completion->defaults->parsed;
    const Expr *expr = g_hash_table_lookup(parsed, text);
    if (expr == NULL) {
        if (g_hash_table_size(parsed) == MAX_PARSED)
            g_hash_table_remove_all(parsed);
        /* Only a list of resources too long to be one expression fails to parse. */
        expr = expr_parse(text, strlen(text), SYNTAX_NEW, NULL, NULL);
        if (expr == NULL)
            expr = expr_from_value(VALUE_OF_ERROR);
        g_hash_table_insert(parsed, g_strdup(text), (void *)expr);
    }
    ad_builder_take(edit(completion), NAME("Requirements"), expr_ref(expr));
}

static char *list_resources(const AdCompletion *completion)
{
    const char *listed = text_of(completion, NAME("MachineResources"));
    if (listed != NULL)
        return g_strdup(listed);
    return g_strconcat("Cpus", lacks(completion, NAME("Memory")) ? "" : " Memory",
                       lacks(completion, NAME("Disk")) ? "" : " Disk",
                       lacks(completion, NAME("GPUs")) ? "" : " GPUs", NULL);
}

static void supply_slot_requirements(AdCompletion *completion)
{
    g_autofree char *list = list_resources(completion);
    g_auto(GStrv) resources = macro_split_list(list);
    g_autoptr(GString) text = g_string_new(lacks(completion, NAME("Start")) ? "" : "START && ");
    for (char **resource = resources; *resource != NULL; resource++)
        if (is_resource_name(*resource) && g_ascii_strcasecmp(*resource, "GPUs") != 0)
            g_string_append_printf(text, "(TARGET.Request%s ?: 0) <= (MY.'%s' ?: 0) && ", *resource,
                                   *resource);
    g_string_append(text, "(TARGET.RequestGPUs ?: 0) <= (MY.GPUs ?: 0)");
    set_requirements(completion, text->str);
}

static void supply_identity(AdCompletion *completion, const char *name)
{
    const char *at = strrchr(name, '@');
    if (lacks(completion, NAME("Machine")))
        ad_builder_set_string(edit(completion), NAME("Machine"), at != NULL ? at + 1 : name);
    if (lacks(completion, NAME("SlotID"))) {
        bool numbered = g_str_has_prefix(name, "slot") && g_ascii_isdigit(name[strlen("slot")]);
        int64_t id = numbered ? g_ascii_strtoll(name + strlen("slot"), NULL, 10) : 1;
        ad_builder_set(edit(completion), NAME("SlotID"), value_integer(id));
    }
}

static void supply_claim(AdCompletion *completion)
{
    const char *user = text_of(completion, NAME("RemoteUser"));
    const char *group = text_of(completion, NAME("AccountingGroup"));
    const char *at = user != NULL ? strrchr(user, '@') : NULL;
    const char *domain = at != NULL ? at + 1 : completion->defaults->domain;
    if (user != NULL && at == NULL)
        set_joined(completion, NAME("RemoteUser"), user, domain);
    if (group != NULL && strchr(group, '@') == NULL)
        set_joined(completion, NAME("AccountingGroup"), group, domain);
    const Name *const pending[] = {NAME("PreemptingUser"), NAME("PreemptingAccountingGroup")};
    for (size_t i = 0; i < G_N_ELEMENTS(pending); i++) {
        const char *name = text_of(completion, pending[i]);
        if (name != NULL && strchr(name, '@') == NULL)
            set_joined(completion, pending[i], name, domain);
    }
    if (!lacks(completion, NAME("State")))
        return;

    const char *occupant = user != NULL ? user : group;
    ad_builder_set_string(edit(completion), NAME("State"), occupant != NULL ? "Claimed" : "Unclaimed");
    if (lacks(completion, NAME("Activity")))
        ad_builder_set_string(edit(completion), NAME("Activity"), occupant != NULL ? "Busy" : "Idle");
    if (occupant != NULL && lacks(completion, NAME("RemoteOwner")))
        ad_builder_set_string(edit(completion), NAME("RemoteOwner"), occupant);
}

/* Without Requirements or Start, nothing says that a job may fill the machine while it drains. */
static void close_if_drained(AdCompletion *completion)
{
    const char *state = text_of(completion, NAME("State"));
    if (state != NULL && g_ascii_strcasecmp(state, "Drained") == 0 && lacks(completion, NAME("Start")) &&
        lacks(completion, NAME("DrainedBy")))
        ad_builder_set_string(edit(completion), NAME("DrainedBy"), "");
}

bool defaults_complete_slot(Defaults *defaults, const Ad **ad, GError **error)
{
    AdCompletion completion = {defaults, *ad, NULL};
    if (is_typed(&completion, NAME("State"), NAME("Cpus")) &&
        !check_unquoted(&completion, defaults->slot_unquoted, G_N_ELEMENTS(slot_unquoted), error))
        return false;
    const char *name = text_of(&completion, NAME("Name"));
    if (name == NULL && lacks(&completion, NAME("Name")) &&
        (name = text_of(&completion, NAME("Machine"))) != NULL)
        ad_builder_set_string(edit(&completion), NAME("Name"), name);
    if (name == NULL) {
        g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_INVALID,
                    "a slot needs a Name, in double quotes, such as Name = \"node1\"");
        return false;
    }
    supply_identity(&completion, name);
    supply_claim(&completion);
    supply_constants(&completion, defaults->slot);
    if (defaults_must_list_resources(defaults, *ad)) {
        g_autofree char *list = list_resources(&completion);
        ad_builder_set_string(edit(&completion), NAME("MachineResources"), list);
    }
    if (lacks(&completion, NAME("Requirements"))) {
        close_if_drained(&completion);
        supply_slot_requirements(&completion);
    }
    return finish(&completion, ad);
}

static void supply_job_requirements(AdCompletion *completion)
{
    g_autoptr(GPtrArray) custom = g_ptr_array_new();
    requests_add_custom(custom, completion->ad);

    g_autoptr(GString) text = g_string_new("(TARGET.Cpus ?: RequestCpus) >= RequestCpus && "
                                           "(TARGET.Memory ?: RequestMemory) >= RequestMemory && "
                                           "(TARGET.Disk ?: RequestDisk) >= RequestDisk");
    for (guint i = 0; i < custom->len; i++) {
        const char *resource = custom->pdata[i];
        g_string_append_printf(text, " && (TARGET.'%s' ?: 0) >= Request%s", resource, resource);
    }
    set_requirements(completion, text->str);
}

bool defaults_complete_job(Defaults *defaults, const Ad **ad, GError **error)
{
    AdCompletion completion = {defaults, *ad, NULL};
    const char *owner = text_of(&completion, NAME("Owner")), *user = text_of(&completion, NAME("User"));
    if (owner == NULL && user == NULL) {
        g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_INVALID,
                    "a job needs an Owner, in double quotes, such as Owner = \"ana\"");
        return false;
    }
    if (is_typed(&completion, NAME("JobStatus"), NAME("JobStatus")) &&
        (!check_unquoted(&completion, defaults->job_unquoted, G_N_ELEMENTS(job_unquoted), error) ||
         !check_no_submit_commands(&completion, error)))
        return false;
    const char *address = user != NULL ? user : owner;
    if (strchr(address, '@') == NULL)
        set_joined(&completion, NAME("User"), address, defaults->domain);
    else if (user == NULL)
        ad_builder_set_string(edit(&completion), NAME("User"), address);
    if (owner == NULL || (user == NULL && strchr(owner, '@') != NULL))
        set_local_part(&completion, NAME("Owner"), address);

    supply_constants(&completion, defaults->job);
    if (lacks(&completion, NAME("Requirements")))
        supply_job_requirements(&completion);
    return finish(&completion, ad);
}

bool defaults_must_list_resources(Defaults *defaults, const Ad *slot)
{
    return ad_lookup(slot, NAME("MachineResources")) == NULL &&
           ad_boolean(defaults->evaluator, slot, NAME("PartitionableSlot"), false);
}

static void list_requested(Defaults *defaults, const Ad **ad, GHashTable *requested)
{
    AdCompletion completion = {defaults, *ad, NULL};
    g_autoptr(GString) list = g_string_new(text_of(&completion, NAME("MachineResources")));
    AdIter iter = {.ad = *ad};
    const Name *name;
    const Expr *expr;
    while (ad_iter_next(&iter, &name, &expr)) {
        if (name_equal(name, NAME("GPUs")) || !g_hash_table_contains(requested, name->key->text) ||
            ad_number(defaults->evaluator, *ad, name, -1) < 0)
            continue;
        g_string_append_printf(list, " %s", name->text);
        ad_builder_set_string(edit(&completion), NAME("MachineResources"), list->str);
    }
    finish(&completion, ad);
}

void defaults_list_requested(Defaults *defaults, GPtrArray *slots, const GArray *places,
                             const GPtrArray *jobs)
{
    g_autoptr(GHashTable) requested = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    g_autoptr(GPtrArray) custom = g_ptr_array_new();
    for (guint i = 0; places->len > 0 && i < jobs->len; i++)
        requests_add_custom(custom, jobs->pdata[i]);
    for (guint i = 0; i < custom->len; i++)
        g_hash_table_add(requested, g_ascii_strdown(custom->pdata[i], -1));
    for (guint i = 0; custom->len > 0 && i < places->len; i++)
        list_requested(defaults, (const Ad **)&slots->pdata[g_array_index(places, uint32_t, i)], requested);
}
