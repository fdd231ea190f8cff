#include "negotiator/ads/defaults.h"

#include "classad/eval.h"
#include "classad/literal.h"
#include "negotiator/ads/requests.h"
#include "negotiator/pool/running-jobs.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    const char *name, *text;
} Constant;

static const Constant slot_constants[] = {{"Cpus", "1"}, {"Rank", "0.0"}};
static const Constant job_constants[] = {
    {"JobStatus", "1"}, {"RequestCpus", "1"}, {"RequestMemory", "1"}, {"RequestDisk", "1"}};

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

/* An ad being completed. Nothing is built until something is missing. */
typedef struct {
    Defaults *defaults;
    const Ad *ad;
    AdBuilder *builder;
} Draft;

static const Ad *ad_of_constants(const Constant *constants, size_t count)
{
    AdBuilder *builder = ad_builder_new(NULL);
    for (size_t i = 0; i < count; i++)
        ad_builder_take(builder, name_permanent(constants[i].name), expr_parse_trusted(constants[i].text));
    return ad_builder_end(builder);
}

Defaults *defaults_new(const Config *config, GError **error)
{
    char *domain = NULL;
    if (config_is_set(config, "UID_DOMAIN") && !config_get_string(config, "UID_DOMAIN", &domain, error))
        return NULL;
    Defaults *defaults = g_new(Defaults, 1);
    *defaults = (Defaults){
        .domain = domain != NULL ? domain : g_strdup("localhost"),
        .evaluator = evaluator_new_with_maps(0, config_user_maps(config)),
        .slot = ad_of_constants(slot_constants, G_N_ELEMENTS(slot_constants)),
        .job = ad_of_constants(job_constants, G_N_ELEMENTS(job_constants)),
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

static AdBuilder *edit(Draft *draft)
{
    if (draft->builder == NULL)
        draft->builder = ad_builder_new(draft->ad);
    return draft->builder;
}

static bool finish(Draft *draft, const Ad **ad)
{
    if (draft->builder != NULL) {
        *ad = ad_builder_end(draft->builder);
        ad_unref(draft->ad);
    }
    evaluator_reset(draft->defaults->evaluator);
    return true;
}

static bool lacks(const Draft *draft, const Name *name)
{
    return ad_lookup(draft->ad, name) == NULL;
}

/* NULL unless it is a string with something in it. */
static const char *text_of(const Draft *draft, const Name *name)
{
    const char *text = ad_string(draft->defaults->evaluator, draft->ad, name, "");
    return *text != '\0' ? text : NULL;
}

static bool is_quoted(const Draft *draft, const Name *name)
{
    return literal_string(draft->ad, name) != NULL;
}

/* HTCondor's own ads have the status and the number, and one odd ad among those must not stop a pool's cycle.
 */
static bool is_typed(const Draft *draft, const Name *status, const Name *number)
{
    return lacks(draft, status) || lacks(draft, NAME("Requirements")) || is_quoted(draft, number);
}

static bool check_unquoted(const Draft *draft, const Name *const *names, size_t count, GError **error)
{
    for (size_t i = 0; i < count; i++) {
        if (!is_quoted(draft, names[i]))
            continue;
        g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_INVALID,
                    "%s is a string: write a number or an expression, with no quotes and no unit (in JSON, "
                    "an expression is \"\\/Expr(...)\\/\")",
                    names[i]->text);
        return false;
    }
    return true;
}

static bool check_no_submit_commands(const Draft *draft, GError **error)
{
    const Name *const spellings[][2] = {{NAME("request_cpus"), NAME("RequestCpus")},
                                        {NAME("request_memory"), NAME("RequestMemory")},
                                        {NAME("request_disk"), NAME("RequestDisk")},
                                        {NAME("request_gpus"), NAME("RequestGPUs")}};
    for (size_t i = 0; i < G_N_ELEMENTS(spellings); i++) {
        if (lacks(draft, spellings[i][0]) || !lacks(draft, spellings[i][1]))
            continue;
        g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_INVALID, "%s is a submit command: in an ad, write %s",
                    spellings[i][0]->text, spellings[i][1]->text);
        return false;
    }
    return true;
}

static void set_joined(Draft *draft, const Name *name, const char *local, const char *domain)
{
    g_autofree char *text = g_strconcat(local, "@", domain, NULL);
    ad_builder_set_string(edit(draft), name, text);
}

static void set_local_part(Draft *draft, const Name *name, const char *address)
{
    g_autofree char *local = g_strndup(address, strcspn(address, "@"));
    ad_builder_set_string(edit(draft), name, local);
}

static void supply_constants(Draft *draft, const Ad *constants)
{
    AdIter iter = {.ad = constants};
    const Name *name;
    const Expr *expr;
    while (ad_iter_next(&iter, &name, &expr))
        if (lacks(draft, name))
            ad_builder_take(edit(draft), name, expr_ref(expr));
}

static void set_requirements(Draft *draft, const char *text)
{
    enum {
        MAX_PARSED = 1024
    };
    GHashTable *parsed = draft->defaults->parsed;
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
    ad_builder_take(edit(draft), NAME("Requirements"), expr_ref(expr));
}

static char *list_resources(const Draft *draft)
{
    const char *listed = text_of(draft, NAME("MachineResources"));
    if (listed != NULL)
        return g_strdup(listed);
    return g_strconcat("Cpus", lacks(draft, NAME("Memory")) ? "" : " Memory",
                       lacks(draft, NAME("Disk")) ? "" : " Disk", lacks(draft, NAME("GPUs")) ? "" : " GPUs",
                       NULL);
}

static void supply_slot_requirements(Draft *draft)
{
    g_autofree char *list = list_resources(draft);
    g_auto(GStrv) resources = macro_split_list(list);
    g_autoptr(GString) text = g_string_new(lacks(draft, NAME("Start")) ? "" : "START && ");
    for (char **resource = resources; *resource != NULL; resource++)
        if (is_resource_name(*resource) && g_ascii_strcasecmp(*resource, "GPUs") != 0)
            g_string_append_printf(text, "(TARGET.Request%s ?: 0) <= (MY.'%s' ?: 0) && ", *resource,
                                   *resource);
    g_string_append(text, "(TARGET.RequestGPUs ?: 0) <= (MY.GPUs ?: 0)");
    set_requirements(draft, text->str);
}

static void supply_identity(Draft *draft, const char *name)
{
    const char *at = strrchr(name, '@');
    if (lacks(draft, NAME("Machine")))
        ad_builder_set_string(edit(draft), NAME("Machine"), at != NULL ? at + 1 : name);
    if (lacks(draft, NAME("SlotID"))) {
        bool numbered = g_str_has_prefix(name, "slot") && g_ascii_isdigit(name[strlen("slot")]);
        int64_t id = numbered ? g_ascii_strtoll(name + strlen("slot"), NULL, 10) : 1;
        ad_builder_set(edit(draft), NAME("SlotID"), value_integer(id));
    }
}

static void supply_claim(Draft *draft)
{
    const char *user = text_of(draft, NAME("RemoteUser"));
    const char *group = text_of(draft, NAME("AccountingGroup"));
    const char *at = user != NULL ? strrchr(user, '@') : NULL;
    const char *domain = at != NULL ? at + 1 : draft->defaults->domain;
    if (user != NULL && at == NULL)
        set_joined(draft, NAME("RemoteUser"), user, domain);
    if (group != NULL && strchr(group, '@') == NULL)
        set_joined(draft, NAME("AccountingGroup"), group, domain);
    const Name *const pending[] = {NAME("PreemptingUser"), NAME("PreemptingAccountingGroup")};
    for (size_t i = 0; i < G_N_ELEMENTS(pending); i++) {
        const char *name = text_of(draft, pending[i]);
        if (name != NULL && *name != '\0' && strchr(name, '@') == NULL)
            set_joined(draft, pending[i], name, domain);
    }
    if (!lacks(draft, NAME("State")))
        return;

    const char *occupant = user != NULL ? user : group;
    ad_builder_set_string(edit(draft), NAME("State"), occupant != NULL ? "Claimed" : "Unclaimed");
    if (lacks(draft, NAME("Activity")))
        ad_builder_set_string(edit(draft), NAME("Activity"), occupant != NULL ? "Busy" : "Idle");
    if (occupant != NULL && lacks(draft, NAME("RemoteOwner")))
        ad_builder_set_string(edit(draft), NAME("RemoteOwner"), occupant);
}

/* Without Requirements or Start, nothing says that a job may fill the machine while it drains. */
static void close_if_drained(Draft *draft)
{
    const char *state = text_of(draft, NAME("State"));
    if (state != NULL && g_ascii_strcasecmp(state, "Drained") == 0 && lacks(draft, NAME("Start")) &&
        lacks(draft, NAME("DrainedBy")))
        ad_builder_set_string(edit(draft), NAME("DrainedBy"), "");
}

bool defaults_complete_slot(Defaults *defaults, const Ad **ad, GError **error)
{
    Draft draft = {defaults, *ad, NULL};
    if (is_typed(&draft, NAME("State"), NAME("Cpus")) &&
        !check_unquoted(&draft, defaults->slot_unquoted, G_N_ELEMENTS(slot_unquoted), error))
        return false;
    const char *name = text_of(&draft, NAME("Name"));
    if (name == NULL && lacks(&draft, NAME("Name")) && (name = text_of(&draft, NAME("Machine"))) != NULL)
        ad_builder_set_string(edit(&draft), NAME("Name"), name);
    if (name == NULL) {
        g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_INVALID,
                    "a slot needs a Name, in double quotes, such as Name = \"node1\"");
        return false;
    }
    supply_identity(&draft, name);
    supply_claim(&draft);
    supply_constants(&draft, defaults->slot);
    if (defaults_must_list_resources(defaults, *ad)) {
        g_autofree char *list = list_resources(&draft);
        ad_builder_set_string(edit(&draft), NAME("MachineResources"), list);
    }
    if (lacks(&draft, NAME("Requirements"))) {
        close_if_drained(&draft);
        supply_slot_requirements(&draft);
    }
    return finish(&draft, ad);
}

static void supply_job_requirements(Draft *draft)
{
    g_autoptr(GPtrArray) custom = g_ptr_array_new();
    requests_add_custom(custom, draft->ad);

    g_autoptr(GString) text = g_string_new("(TARGET.Cpus ?: RequestCpus) >= RequestCpus && "
                                           "(TARGET.Memory ?: RequestMemory) >= RequestMemory && "
                                           "(TARGET.Disk ?: RequestDisk) >= RequestDisk");
    for (guint i = 0; i < custom->len; i++) {
        const char *resource = custom->pdata[i];
        g_string_append_printf(text, " && (TARGET.'%s' ?: 0) >= Request%s", resource, resource);
    }
    set_requirements(draft, text->str);
}

bool defaults_complete_job(Defaults *defaults, const Ad **ad, GError **error)
{
    Draft draft = {defaults, *ad, NULL};
    const char *owner = text_of(&draft, NAME("Owner")), *user = text_of(&draft, NAME("User"));
    if (owner == NULL && user == NULL) {
        g_set_error(error, CLASSAD_ERROR, CLASSAD_ERROR_INVALID,
                    "a job needs an Owner, in double quotes, such as Owner = \"ana\"");
        return false;
    }
    if (is_typed(&draft, NAME("JobStatus"), NAME("JobStatus")) &&
        (!check_unquoted(&draft, defaults->job_unquoted, G_N_ELEMENTS(job_unquoted), error) ||
         !check_no_submit_commands(&draft, error)))
        return false;
    const char *address = user != NULL ? user : owner;
    if (strchr(address, '@') == NULL)
        set_joined(&draft, NAME("User"), address, defaults->domain);
    else if (user == NULL)
        ad_builder_set_string(edit(&draft), NAME("User"), address);
    if (owner == NULL || (user == NULL && strchr(owner, '@') != NULL))
        set_local_part(&draft, NAME("Owner"), address);

    supply_constants(&draft, defaults->job);
    if (lacks(&draft, NAME("Requirements")))
        supply_job_requirements(&draft);
    return finish(&draft, ad);
}

bool defaults_must_list_resources(Defaults *defaults, const Ad *slot)
{
    return ad_lookup(slot, NAME("MachineResources")) == NULL &&
           ad_boolean(defaults->evaluator, slot, NAME("PartitionableSlot"), false);
}

static void list_requested(Defaults *defaults, const Ad **ad, GHashTable *requested)
{
    Draft draft = {defaults, *ad, NULL};
    g_autoptr(GString) list = g_string_new(text_of(&draft, NAME("MachineResources")));
    AdIter iter = {.ad = *ad};
    const Name *name;
    const Expr *expr;
    while (ad_iter_next(&iter, &name, &expr)) {
        if (name_equal(name, NAME("GPUs")) || !g_hash_table_contains(requested, name->key->text) ||
            ad_number(defaults->evaluator, *ad, name, -1) < 0)
            continue;
        g_string_append_printf(list, " %s", name->text);
        ad_builder_set_string(edit(&draft), NAME("MachineResources"), list->str);
    }
    finish(&draft, ad);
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

static bool has_ids(const Ad *job)
{
    return ad_lookup(job, NAME("ClusterId")) != NULL && ad_lookup(job, NAME("ProcId")) != NULL;
}

typedef struct {
    int64_t cluster; /* first, as the key */
    int64_t last_proc;
} ClusterEnd;

static ClusterEnd *cluster_end(GHashTable *ends, int64_t cluster)
{
    ClusterEnd *end = g_hash_table_lookup(ends, &cluster);
    if (end == NULL) {
        end = g_new(ClusterEnd, 1);
        *end = (ClusterEnd){cluster, -1};
        g_hash_table_add(ends, end);
    }
    return end;
}

static int64_t id_of(Evaluator *evaluator, const Ad *job, const Name *name)
{
    return MIN(ad_integer(evaluator, job, name, -1), INT64_MAX / 2);
}

void defaults_number_jobs(GPtrArray *jobs)
{
    guint first = 0;
    while (first < jobs->len && has_ids(jobs->pdata[first]))
        first++;
    if (first == jobs->len)
        return;

    g_autoptr(Evaluator) evaluator = evaluator_new(0);
    g_autoptr(GHashTable) ends = g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL);
    int64_t last_cluster = 0;
    for (guint i = 0; i < jobs->len; i++) {
        ClusterEnd *end = cluster_end(ends, id_of(evaluator, jobs->pdata[i], NAME("ClusterId")));
        int64_t proc = id_of(evaluator, jobs->pdata[i], NAME("ProcId"));
        end->last_proc = MAX(end->last_proc, proc);
        last_cluster = MAX(last_cluster, end->cluster);
    }
    for (guint i = first; i < jobs->len; i++) {
        const Ad *job = jobs->pdata[i];
        if (has_ids(job))
            continue;
        AdBuilder *builder = ad_builder_new(job);
        int64_t proc = 0;
        if (ad_lookup(job, NAME("ClusterId")) == NULL)
            ad_builder_set(builder, NAME("ClusterId"), value_integer(++last_cluster));
        else
            proc = ++cluster_end(ends, id_of(evaluator, job, NAME("ClusterId")))->last_proc;
        if (ad_lookup(job, NAME("ProcId")) == NULL)
            ad_builder_set(builder, NAME("ProcId"), value_integer(proc));
        jobs->pdata[i] = (void *)ad_builder_end(builder);
        ad_unref(job);
    }
}

/* Slots' names by their JobId. Borrows from the evaluator and the ads. */
static GHashTable *hosts_by_job_id(Evaluator *evaluator, const GPtrArray *slots)
{
    GHashTable *hosts = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < slots->len; i++) {
        const char *id = ad_string(evaluator, slots->pdata[i], NAME("JobId"), NULL);
        if (id == NULL)
            continue;
        /* Jobs of different schedds may share an id, which then says nothing. */
        const char *name = ad_string(evaluator, slots->pdata[i], NAME("Name"), NULL);
        g_hash_table_insert(hosts, (void *)id, g_hash_table_contains(hosts, id) ? NULL : (void *)name);
    }
    return hosts;
}

void defaults_locate_jobs(GPtrArray *jobs, const GPtrArray *slots)
{
    g_autoptr(Evaluator) evaluator = evaluator_new(0);
    g_autoptr(GHashTable) hosts = NULL;
    for (guint i = 0; i < jobs->len; i++) {
        const Ad *job = jobs->pdata[i];
        if (!job_is_running(evaluator, job) || ad_lookup(job, NAME("RemoteHost")) != NULL)
            continue;
        if (hosts == NULL)
            hosts = hosts_by_job_id(evaluator, slots);
        g_autofree char *id =
            g_strdup_printf("%" PRId64 ".%" PRId64, id_of(evaluator, job, NAME("ClusterId")),
                            id_of(evaluator, job, NAME("ProcId")));
        const char *host = g_hash_table_lookup(hosts, id);
        if (host == NULL)
            continue;
        AdBuilder *builder = ad_builder_new(job);
        ad_builder_set_string(builder, NAME("RemoteHost"), host);
        jobs->pdata[i] = (void *)ad_builder_end(builder);
        ad_unref(job);
    }
}
