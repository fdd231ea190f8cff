#include "config/unfollowed.h"

#include "config/templates.h"

#include <string.h>

#define USE_START "Say in START which jobs a machine takes."
#define NO_EQUIVALENT "Remove it, or see that the pool can do without."
#define IN_DESCRIPTIONS "Put it in the submit descriptions."

typedef enum {
    IDLE_IF_EMPTY,
    IDLE_IF_FALSE,
    IDLE_IF_TRUE,
} IdleValue;

/* The first row that matches counts, and only while the table of knobs lacks the name. */
static const struct {
    const char *pattern;
    IdleValue idle; /* the value with which HTCondor does what the live pool does */
    const char *consequence, *remedy;
} policies[] = {
    {"SYSTEM_ON_\\w+", IDLE_IF_FALSE, "no job is held, removed or run again for it",
     "Use SYSTEM_PERIODIC_HOLD or SYSTEM_PERIODIC_REMOVE, which also see a job as it exits."},
    {"SUBMIT_REQUEST_MISSING_UNITS|ALLOW_SUBMIT_FROM_KNOWN_USERS_ONLY", IDLE_IF_EMPTY,
     "no job is refused for it", "Use SUBMIT_REQUIREMENT_NAMES."},
    {"SUBMIT_ALLOW_GETENV", IDLE_IF_TRUE, "no job is refused for it", NO_EQUIVALENT},
    {"JOB_TRANSFORM_\\w+|SUBMIT_(ATTRS|EXPRS|TEMPLATE_\\w+)|EXTENDED_SUBMIT_COMMANDS|SCHEDD_ROUND_ATTR_\\w+"
     "|APPEND_(RANK|REQ_|PREF_)\\w*|DEFAULT_(RANK\\w*|UNIVERSE)|JOB_DEFAULT_\\w+"
     "|SYSTEM_JOB_MACHINE_ATTRS\\w*|SCHEDD_CLASSAD_USER_MAP_NAMES",
     IDLE_IF_EMPTY, "jobs are queued as they were written", IN_DESCRIPTIONS},
    {"MAX_RUNNING_\\w+", IDLE_IF_EMPTY, "any number of jobs may run",
     "Use MAX_JOBS_RUNNING, a concurrency limit, a group quota or a ceiling."},
    {"MAX_JOBS_\\w+|SUBMIT_MAX_PROCS_IN_CLUSTER|MAX_MATERIALIZED_JOBS_\\w+", IDLE_IF_EMPTY,
     "it does not limit the queue", "Use MAX_JOBS_PER_OWNER."},
    {"JOB_(START|STOP)_(COUNT|DELAY)|MAX_NEXT_JOB_START_DELAY|CURB_MATCHMAKING", IDLE_IF_FALSE,
     "it does not slow jobs' starts or stops", "Use START_LIMIT_NAMES."},
    {"START_VANILLA_UNIVERSE", IDLE_IF_TRUE, "it keeps no job from starting",
     "Use NEGOTIATOR_JOB_CONSTRAINT."},
    {"QUEUE_(SUPER_USER\\w+|ALL_USERS_TRUSTED)", IDLE_IF_FALSE, "it gives nobody rights over others' jobs",
     "Use POOL_ADMINISTRATORS."},
    {"(SYSTEM_)?(IMMUTABLE|PROTECTED|SECURE)_JOB_ATTRS", IDLE_IF_EMPTY,
     "users may still edit those attributes", NO_EQUIVALENT},
    {"(ALLOW|DENY|HOSTALLOW|HOSTDENY)_(WRITE|ADMINISTRATOR|OWNER|ADVERTISE\\w*)|DENY_READ", IDLE_IF_EMPTY,
     "it does not decide who may use the pool", "Use POOL_ADMINISTRATORS, POOL_MACHINES and GROUP_USERS."},
    {"FLOCK_(TO|FROM|NEGOTIATOR_HOSTS|COLLECTOR_HOSTS)|JOB_ROUTER_(ENTRIES\\w*|ROUTE_\\w+)", IDLE_IF_EMPTY,
     "jobs stay in their own pool", NO_EQUIVALENT},
    {"SCHEDD_PREEMPTION_(REQUIREMENTS|RANK)|DEDICATED_?SCHEDULER\\w*|ParallelSchedulingGroup", IDLE_IF_EMPTY,
     "parallel jobs are placed as gangs", "Use GangKey to keep a gang together."},
    {"MAX_TRANSFER_(INPUT|OUTPUT)_MB|MAX_CONCURRENT_(UP|DOWN)LOADS\\w*|FILE_TRANSFER_DISK_LOAD_THROTTLE",
     IDLE_IF_EMPTY, "jobs' use of their files is not limited",
     "Use START_LIMIT_NAMES to spare a file server."},

    {"PREEMPT(_VANILLA)?|WANT_HOLD\\w*|STARTD_(SHOULD_)?EVICT\\w*", IDLE_IF_FALSE,
     "no running job is evicted or held for it",
     "Use START, RANK, or the jobs' AllowedExecuteDuration and RequestMemory."},
    {"(WANT_)?SUSPEND(_VANILLA)?", IDLE_IF_FALSE, "no job is suspended for it", "Run `haggle suspend`."},
    {"CONTINUE(_VANILLA)?", IDLE_IF_TRUE, "no job is resumed for it", "Run `haggle continue`."},
    {"KILL(_VANILLA)?|KILLING_TIMEOUT", IDLE_IF_FALSE, "it does not decide when a job is killed",
     "Use MACHINEMAXVACATETIME."},
    {"WANT_VACATE(_VANILLA)?", IDLE_IF_TRUE, "an evicted job always gets its signal first",
     "Use MACHINEMAXVACATETIME."},
    {"IS_OWNER|START_BACKFILL|EVICT_BACKFILL|ENABLE_BACKFILL|PERIODIC_CHECKPOINT", IDLE_IF_FALSE,
     "a machine is only ever free, claimed or drained", USE_START},
    {"CLAIM_WORKLIFE|NUM_CLAIMS|MAX_PARTITIONABLE_SLOT_CLAIM_TIME|CLAIM_PARTITIONABLE_LEFTOVERS",
     IDLE_IF_FALSE, "every claim ends with its one job", "Remove it."},
    {"SLOT_TYPE_\\d+\\w*|NUM_SLOTS\\w*|SLOT\\d+_\\w+|MAX_NUM_CPUS|COUNT_HYPERTHREAD_CPUS|RESERVED_(DISK|"
     "SWAP)",
     IDLE_IF_EMPTY,
     "each worker offers one partitionable slot, of the size that NUM_CPUS, MEMORY and DISK give",
     "Use those knobs, START and MACHINE_RESOURCE_<name>."},
    {"CONSUMPTION_\\w+|(MUST_)?MODIFY_REQUEST_EXPR\\w+", IDLE_IF_EMPTY,
     "requests are rounded in the usual way", "Advertise ConsumptionCpus and the like with STARTD_ATTRS."},
    {"MACHINE_RESOURCE_(INVENTORY_\\w+|NAMES)|OFFLINE_MACHINE_RESOURCE_\\w+|STARTD_DETECT_GPUS"
     "|GPU_DISCOVERY_EXTRA|ENVIRONMENT_(VALUE_)?FOR_\\w+",
     IDLE_IF_FALSE, "a worker offers the NVIDIA GPUs that it finds, and what MACHINE_RESOURCE_<name> gives",
     "List the resource there."},
    {"(STARTD|SCHEDD|BENCHMARKS)_CRON_JOBLIST|BENCHMARKS_JOBLIST|\\w+_HOOK_\\w+", IDLE_IF_EMPTY,
     "no such program is run", "Have a timer write the configuration, and send the worker SIGHUP."},
    {"STARTD_(EXPRS|JOB_ATTRS|JOB_EXPRS|SLOT_ATTRS|PARTITIONABLE_SLOT_ATTRS|LATCH_EXPRS)", IDLE_IF_EMPTY,
     "slots do not get those attributes", "Use STARTD_ATTRS."},
    {"HIBERNATE\\w*|STARTD_NOCLAIM_SHUTDOWN|DAEMON_SHUTDOWN\\w*", IDLE_IF_FALSE, "idle machines stay up",
     NO_EQUIVALENT},
    {"DEFRAG_(DRAINING_\\w+|MAX_\\w+|REQUIREMENTS|WHOLE_MACHINE_EXPR)|DEFAULT_DRAINING_START_EXPR",
     IDLE_IF_FALSE, "machines are drained only by `haggle drain`",
     "Use RESERVATION_DELAY to make room for large jobs."},
    {"CGROUP_\\w*(LIMIT|POLICY)\\w*|BASE_CGROUP|DISABLE_SWAP_FOR_JOB|STARTER_RLIMIT_AS|STARTD_ENFORCE_DISK_"
     "LIMITS"
     "|ENFORCE_CPU_AFFINITY",
     IDLE_IF_FALSE, "it does not limit what jobs use", "See WORKER_CGROUP and ASSIGN_CPU_AFFINITY."},
    {"USER_JOB_WRAPPER|JOB_RENICE_INCREMENT|STARTER_JOB_ENVIRONMENT|JOB_INHERITS_STARTER_ENVIRONMENT"
     "|MOUNT_UNDER_SCRATCH|NAMED_CHROOT|NO_JOB_NETWORKING|USE_PID_NAMESPACES|SINGULARITY_JOB"
     "|USE_DEFAULT_CONTAINER|DEDICATED_EXECUTE_ACCOUNT_REGEXP",
     IDLE_IF_FALSE, "jobs run as plain processes of their owners", NO_EQUIVALENT},
};

typedef struct {
    const Config *config;
    GRegex *patterns[G_N_ELEMENTS(policies)]; /* each compiled when first needed */
    GArray *found;
} UnfollowedSearch;

static void unfollowed_clear(gpointer data)
{
    Unfollowed *unfollowed = data;
    g_free(unfollowed->knob);
    g_free(unfollowed->problem);
    g_free(unfollowed->remedy);
}

/* The row's place, or -1. */
static int find_policy(UnfollowedSearch *search, const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(policies); i++) {
        if (search->patterns[i] == NULL) {
            g_autofree char *whole = g_strdup_printf("^(?:%s)$", policies[i].pattern);
            search->patterns[i] = g_regex_new(whole, G_REGEX_CASELESS | G_REGEX_RAW, 0, NULL);
        }
        if (g_regex_match(search->patterns[i], name, 0, NULL))
            return (int)i;
    }
    return -1;
}

static bool is_idle(const Config *config, const char *name, IdleValue idle)
{
    if (*config_raw_value(config, name) == '\0')
        return true;
    bool truth = idle != IDLE_IF_TRUE;
    config_get_boolean(config, name, &truth, NULL);
    return idle != IDLE_IF_EMPTY && truth == (idle == IDLE_IF_TRUE);
}

static const char *without_daemon(const char *name)
{
    static const char *const daemons[] = {"SCHEDD.", "STARTD.", "STARTER.", "SHADOW.", "SUBMIT."};
    for (size_t i = 0; i < G_N_ELEMENTS(daemons); i++)
        if (g_ascii_strncasecmp(name, daemons[i], strlen(daemons[i])) == 0)
            return name + strlen(daemons[i]);
    return name;
}

static void check_knob(UnfollowedSearch *search, const char *name)
{
    const char *plain = without_daemon(name);
    const Knob *knob = knob_find(plain);
    /* Two families take in names of HTCondor's that mean something else. */
    bool is_loose =
        knob != NULL && (knob_prefix_length(knob) == 0 || g_str_has_prefix(knob->name, "MACHINE_RESOURCE_"));
    int policy = knob == NULL || is_loose ? find_policy(search, plain) : -1;
    if (policy < 0 && (knob == NULL || plain == name || knob_prefix_length(knob) == 0))
        return;
    Unfollowed unfollowed = {.knob = g_strdup(name), .origin = config_macro_origin(search->config, name)};
    if (policy >= 0) {
        unfollowed.problem =
            g_strdup_printf("the live pool does not follow %s: %s", name, policies[policy].consequence);
        unfollowed.remedy = g_strdup(policies[policy].remedy);
        unfollowed.is_harmless = is_idle(search->config, name, policies[policy].idle);
    } else {
        unfollowed.problem = g_strdup_printf("the live pool does not follow %s: it has no such daemon", name);
        unfollowed.remedy = g_strdup_printf("Write %s, with no prefix.", plain);
    }
    g_array_append_val(search->found, unfollowed);
}

static void check_template(UnfollowedSearch *search, const TemplateUse *use)
{
    if (!template_has_daemon_policy(use->category, use->name))
        return;
    Unfollowed unfollowed = {
        .origin = use->origin,
        .problem = g_strdup_printf(
            "the live pool does not follow what `use %s : %s` sets for HTCondor's schedd or startd",
            use->category, use->name),
        .remedy =
            g_strdup("Remove it, and say what you can of it with the knobs in `haggle config --knobs`."),
    };
    g_array_append_val(search->found, unfollowed);
}

GArray *config_unfollowed(const Config *config)
{
    UnfollowedSearch search = {config, .found = g_array_new(FALSE, FALSE, sizeof(Unfollowed))};
    g_array_set_clear_func(search.found, unfollowed_clear);
    g_auto(GStrv) names = config_names(config);
    for (char **name = names; *name != NULL; name++)
        check_knob(&search, *name);
    size_t count = 0;
    const TemplateUse *uses = config_template_uses(config, &count);
    for (size_t i = 0; i < count; i++)
        check_template(&search, &uses[i]);
    for (size_t i = 0; i < G_N_ELEMENTS(policies); i++)
        g_clear_pointer(&search.patterns[i], g_regex_unref);
    return search.found;
}

void config_log_unfollowed(const Config *config)
{
    g_autoptr(GArray) found = config_unfollowed(config);
    for (guint i = 0; i < found->len; i++) {
        const Unfollowed *unfollowed = &g_array_index(found, Unfollowed, i);
        g_autofree char *place = macro_origin_text(unfollowed->origin);
        if (!unfollowed->is_harmless)
            g_warning("%s: %s", place, unfollowed->problem);
    }
    size_t count = 0;
    const TemplateUse *uses = config_template_uses(config, &count);
    for (const TemplateUse *use = uses; use != NULL && use < uses + count; use++)
        if (template_find(use->category, use->name) == NULL &&
            !template_is_htcondors(use->category, use->name))
            g_warning("%s: there is no such template", use->description);
}
