#include "config/templates.h"

#include "config/macros-private.h"

/* These policies break the ties of the job's Rank, and so replace HTCondor's default pre-job rank, which
 * decides nearly everything before the job is asked. */
#define AFTER_JOB_RANK(rank) AROUND_JOB_RANK("", rank)
#define AROUND_JOB_RANK(before, rank)                                                                       \
    "NEGOTIATOR_PRE_JOB_RANK = 10000000 * (MY.Rank ?: 0) + 1000000 * (MY.RemoteOwner =?= UNDEFINED)" before \
    "\n"                                                                                                    \
    "if defined GPU_MACHINES_ARE_LAST\n"                                                                    \
    "    use POLICY : GPU_Machines_Last\n"                                                                  \
    "endif\n"                                                                                               \
    "NEGOTIATOR_POST_JOB_RANK = " rank "\n"

/* What the slot has free, in cores. The job takes as much from any slot, so the least free is the best fit.
 */
#define BEST_FIT "-(MY.Cpus + 1.0 * MY.Memory / $(1:4096) + $(2:16) * (MY.GPUs ?: 0))"

/* The daemons' account may be given, and then the administrators. */
#define RECOMMENDED_ACCESS(pool_identity)                  \
    "use SECURITY : Strong\n"                              \
    "SEC_READ_AUTHENTICATION = OPTIONAL\n"                 \
    "ALLOW_READ = *\n"                                     \
    "ALLOW_WRITE = *\n"                                    \
    "ALLOW_DAEMON = $(1:condor)@* " pool_identity "\n"     \
    "ALLOW_NEGOTIATOR = $(1:condor)@* " pool_identity "\n" \
    "ALLOW_ADMINISTRATOR = $(1:condor)@* " pool_identity " $(2:root@*) $(3+)\n"

static const Template templates[] = {
    {"POLICY", "Fastest_First", "Prefer the machines with the highest Mips.", AFTER_JOB_RANK("MY.Mips ?: 0")},
    {"POLICY", "Pack", "Fill the machine with the fewest free cores, to keep others whole.",
     AFTER_JOB_RANK("-MY.Cpus")},
    {"POLICY", "Spread", "Take the machine with the most free cores, to even out the load.",
     AFTER_JOB_RANK("1000 * MY.Cpus - (MY.SlotID ?: 0)")},
    {"POLICY", "Best_Fit_Memory", "Take the slot with the least free memory that the job fits.",
     AFTER_JOB_RANK("-MY.Memory")},
    {"POLICY", "Best_Fit",
     "Take the slot with the least free cores, memory and GPUs together. Takes (MiB per core, cores per "
     "GPU).",
     AFTER_JOB_RANK(BEST_FIT)},
    {"POLICY", "Scarce_Last",
     "Take the machine with the lowest ScarcityPrice, then the best fit. Takes (MiB per core, cores per "
     "GPU).",
     AROUND_JOB_RANK(" - (MY.ScarcityPrice ?: 0)", BEST_FIT)},
    {"POLICY", "GPU_Machines_Last", "Use a machine that has GPUs only when no other will do.",
     "GPU_MACHINES_ARE_LAST = true\n"
     "NEGOTIATOR_PRE_JOB_RANK = (($(NEGOTIATOR_PRE_JOB_RANK:0)) ?: 0) - "
     "1.0e12 * ((MY.TotalGPUs ?: (MY.GPUs ?: 0)) > 0)\n"},
    {"POLICY", "Dominant_Resource_Weight",
     "Weigh a slot by its cores, memory or GPUs, whichever is most. Takes (MiB per core, cores per GPU).",
     "SLOT_WEIGHT = max({MY.Cpus, real(MY.Memory) / ($(1:4096)), ($(2:8)) * (MY.GPUs ?: 0)})\n"
     "FORCE_NEGOTIATOR_SLOT_WEIGHT = true\n"},

    {"POLICY", "Always_Run_Jobs", NULL,
     "NEGOTIATOR_CONSIDER_PREEMPTION = False\n"
     "PREEMPTION_REQUIREMENTS = False\n"},
    {"POLICY", "UWCS_Desktop", NULL,
     "use FEATURE : UWCS_Desktop_Policy_Values\n"
     "NEGOTIATOR_PRE_JOB_RANK = $(UWCS_NEGOTIATOR_PRE_JOB_RANK)\n"
     "NEGOTIATOR_POST_JOB_RANK = $(UWCS_NEGOTIATOR_POST_JOB_RANK)\n"
     "PREEMPTION_RANK = $(UWCS_PREEMPTION_RANK)\n"
     "PREEMPTION_REQUIREMENTS = $(UWCS_PREEMPTION_REQUIREMENTS)\n"},
    {"FEATURE", "UWCS_Desktop_Policy_Values", NULL,
     "UWCS_NEGOTIATOR_PRE_JOB_RANK = $(DEFAULT.NEGOTIATOR_PRE_JOB_RANK)\n"
     "UWCS_NEGOTIATOR_POST_JOB_RANK = $(DEFAULT.NEGOTIATOR_POST_JOB_RANK)\n"
     "UWCS_PREEMPTION_RANK = $(DEFAULT.PREEMPTION_RANK)\n"
     "UWCS_PREEMPTION_REQUIREMENTS = (SubmitterGroup =?= RemoteGroup && $(StateTimer) > $(HOUR) && "
     "RemoteUserPrio > 1.2 * TARGET.SubmitterUserPrio) || MY.NiceUser == True\n"},
    {"FEATURE", "TestingMode_Policy_Values", NULL,
     "TESTINGMODE_PREEMPTION_RANK = 0\n"
     "TESTINGMODE_PREEMPTION_REQUIREMENTS = False\n"},
    {"FEATURE", "Remote_Runtime_Config", NULL, "ALLOW_CONFIG = $(ALLOW_ADMINISTRATOR)\n"},
    {"FEATURE", "Remote_Config", NULL, "use FEATURE : Remote_Runtime_Config\n"},

    {"ROLE", "CentralManager", NULL, "DAEMON_LIST = $(DAEMON_LIST) COLLECTOR NEGOTIATOR\n"},
    {"ROLE", "Submit", NULL, "DAEMON_LIST = $(DAEMON_LIST) SCHEDD\n"},
    {"ROLE", "Execute", NULL, "DAEMON_LIST = $(DAEMON_LIST) STARTD\n"},
    {"ROLE", "Personal", NULL,
     "DAEMON_LIST = MASTER COLLECTOR NEGOTIATOR STARTD SCHEDD\n"
     "CONDOR_HOST = 127.0.0.1\n"
     "COLLECTOR_HOST = $(CONDOR_HOST):0\n"},
    {"ROLE", "get_htcondor_central_manager", NULL,
     "use ROLE : CentralManager\nuse SECURITY : get_htcondor_idtokens\n"},
    {"ROLE", "get_htcondor_submit", NULL, "use ROLE : Submit\nuse SECURITY : get_htcondor_idtokens\n"},
    {"ROLE", "get_htcondor_execute", NULL, "use ROLE : Execute\nuse SECURITY : get_htcondor_idtokens\n"},

    {"SECURITY", "With_Authentication", NULL,
     "SEC_DEFAULT_AUTHENTICATION = required\n"
     "SEC_DEFAULT_INTEGRITY = required\n"},
    {"SECURITY", "Strong", NULL,
     "use SECURITY : With_Authentication\n"
     "SEC_DEFAULT_ENCRYPTION = required\n"},
    {"SECURITY", "FIPS", NULL,
     "use SECURITY : Strong\n"
     "SEC_DEFAULT_CRYPTO_METHODS = AES,3DES\n"
     "FIPS = True\n"},
    {"SECURITY", "Host_Based", NULL,
     "ALLOW_READ = *\n"
     "ALLOW_WRITE = $(FULL_HOSTNAME) $(IPV4_ADDRESS) $(IPV6_ADDRESS)\n"
     "ALLOW_DAEMON = $(FULL_HOSTNAME) $(IPV4_ADDRESS) $(IPV6_ADDRESS)\n"
     "ALLOW_NEGOTIATOR = $(CONDOR_HOST)\n"
     "ALLOW_ADMINISTRATOR = $(CONDOR_HOST)\n"
     "LEGACY_ALLOW_SEMANTICS = TRUE\n"},
    {"SECURITY", "User_Based", NULL,
     "if $(CondorIsAdmin)\n"
     "    use SECURITY : Recommended\n"
     "else\n"
     "    use SECURITY : Recommended($(USERNAME))\n"
     "    ALLOW_WRITE = $(USERNAME)@$(UID_DOMAIN)\n"
     "endif\n"},
    {"SECURITY", "Recommended_v9_0", NULL,
     RECOMMENDED_ACCESS("condor_pool@*") "SEC_READ_ENCRYPTION = OPTIONAL\n"
                                         "SEC_READ_INTEGRITY = OPTIONAL\n"
                                         "SECURITY_MODEL = 9.0\n"},
    {"SECURITY", "Recommended_v24_0", NULL,
     RECOMMENDED_ACCESS("condor@password") "SEC_CLIENT_AUTHENTICATION = OPTIONAL\n"
                                           "SECURITY_MODEL = 24.0\n"},
    {"SECURITY", "Recommended", NULL, "use SECURITY : Recommended_v24_0($(1+))\n"},
    {"SECURITY", "get_htcondor_idtokens", NULL,
     "use SECURITY : Recommended\n"
     "TRUST_DOMAIN = $(CONDOR_HOST)\n"
     "SEC_READ_AUTHENTICATION_METHODS = $(SEC_DEFAULT_AUTHENTICATION_METHODS),ANONYMOUS\n"
     "SEC_CLIENT_AUTHENTICATION_METHODS = $(SEC_DEFAULT_AUTHENTICATION_METHODS),ANONYMOUS\n"},
};

const Template *template_table(size_t *count)
{
    *count = G_N_ELEMENTS(templates);
    return templates;
}

const Template *template_find(const char *category, const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(templates); i++)
        if (macro_name_equal(templates[i].category, category) && macro_name_equal(templates[i].name, name))
            return &templates[i];
    return NULL;
}

static const struct {
    const char *category;
    bool has_daemon_policy;
    const char *const *names;
} htcondor_templates[] = {
    {"POLICY", false, (const char *const[]){"Always_Run_Jobs", NULL}},
    {"POLICY", true,
     (const char *const[]){"Desktop", "Desktop_Hours", "Desktop_Idle", "UWCS_Desktop",
                           "Hold_If_Cpus_Exceeded", "Hold_If_Disk_Exceeded", "Hold_If_Memory_Exceeded",
                           "Hold_If_Runtime_Exceeds", "Limit_Job_Runtimes",
                           "OnlyRegisteredCheckpointDestinations", "Preempt_If", "Preempt_If_Cpus_Exceeded",
                           "Preempt_If_Disk_Exceeded", "Preempt_If_Memory_Exceeded",
                           "Preempt_If_Runtime_Exceeds", "Startd_Publish_CpusUsage", "Want_Hold_If", NULL}},
    {"FEATURE", false,
     (const char *const[]){"Adstash", "ChildCollector", "Ganglia", "Librarian", "Metricd", "Remote_Config",
                           "Remote_Runtime_Config", "TestingMode_Policy_Values", "UWCS_Desktop_Policy_Values",
                           NULL}},
    {"FEATURE", true,
     (const char *const[]){"AssignAccountingGroup",
                           "AssignProjectName",
                           "CommonCloudAttributesAWS",
                           "CommonCloudAttributesGoogle",
                           "ContinuousCronHook",
                           "DefaultCheckpointDestination",
                           "GPUs",
                           "GPUsMonitor",
                           "HPC_Annex",
                           "JobsHaveInstanceIDs",
                           "Krb",
                           "Monitor",
                           "OAuth",
                           "OneShotCronHook",
                           "PartitionableSlot",
                           "PelicanCache",
                           "PelicanRetryPolicy",
                           "PeriodicCronHook",
                           "Policy_Expr_Fragments",
                           "Policy_Hours_To_Start",
                           "ScheddCronContinuous",
                           "ScheddCronOneShot",
                           "ScheddCronPeriodic",
                           "ScheddUserMapFile",
                           "SetJobAttrFromUserMap",
                           "StartdCronContinuous",
                           "StartdCronOneShot",
                           "StartdCronPeriodic",
                           "StaticSlots",
                           NULL}},
    {"ROLE", false,
     (const char *const[]){"CentralManager", "Execute", "Personal", "Submit", "get_htcondor_central_manager",
                           "get_htcondor_execute", "get_htcondor_submit", NULL}},
    {"SECURITY", false,
     (const char *const[]){"FIPS", "Host_Based", "Recommended", "Recommended_v24_0", "Recommended_v9_0",
                           "Strong", "User_Based", "With_Authentication", "get_htcondor_idtokens", NULL}},
    {"EXPERIMENTAL", false,
     (const char *const[]){"CollectorNode", "HAD", "HADFixedPort", "HADReplication", "HADSharedPort", NULL}},
    {"UPGRADE", false,
     (const char *const[]){"Discard", "DiscardIf", "DiscardIfX", "DiscardX", "Discard_VMware", NULL}},
};

/* The row that lists it, or -1. */
static int find_htcondors(const char *category, const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(htcondor_templates); i++)
        for (const char *const *known = htcondor_templates[i].names; *known != NULL; known++)
            if (macro_name_equal(*known, name) && macro_name_equal(htcondor_templates[i].category, category))
                return (int)i;
    return -1;
}

bool template_is_htcondors(const char *category, const char *name)
{
    return find_htcondors(category, name) >= 0;
}

bool template_has_daemon_policy(const char *category, const char *name)
{
    int row = find_htcondors(category, name);
    return row >= 0 && htcondor_templates[row].has_daemon_policy;
}

void template_suggest(Suggestion *suggestion, const char *category, bool with_own)
{
    for (size_t i = 0; with_own && i < G_N_ELEMENTS(templates); i++)
        if (macro_name_equal(templates[i].category, category))
            suggestion_offer(suggestion, templates[i].name);
    for (size_t i = 0; i < G_N_ELEMENTS(htcondor_templates); i++)
        for (const char *const *known = htcondor_templates[i].names; *known != NULL; known++)
            if (macro_name_equal(htcondor_templates[i].category, category))
                suggestion_offer(suggestion, *known);
}
