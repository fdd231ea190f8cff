/* `haggle config check`. Each part is a file that defines check_NAME(), and a line in checks.def. */
#pragma once

#include "negotiator/policy/groups.h"
#include "tools/source/snapshot.h"

typedef enum {
    SEVERITY_ERROR,   /* Haggle refuses the configuration */
    SEVERITY_WARNING, /* it does not do what it seems to */
    SEVERITY_NOTE,    /* worth knowing; does not fail the check */
} Severity;

typedef struct {
    const Config *config;
    const GPtrArray *slots, *jobs, *accounts; /* of const Ad; empty if not given */
    int64_t now;
    bool for_htcondor;  /* Haggle is to be the negotiator of an HTCondor pool */
    bool for_live_pool; /* the configuration is a live pool's own */
    bool is_further_negotiator;
    GroupTree *groups; /* from check_groups() on; NULL if the group knobs are unreadable */
    GArray *findings;  /* of KeptFinding */
    GHashTable *words; /* private */
} ConfigCheck;

typedef struct {
    Severity severity;
    const char *kind; /* a literal, such as "typo", that scripts match on */
    const char *knob; /* whose file and line are shown; may be NULL */
    const char *remedy;
} Finding;

/* The kinds that bear on whether an HTCondor pool can switch. */
#define KIND_DAEMON "daemon"
#define KIND_FAILOVER "failover"
#define KIND_NOT_ACTED_ON "not-acted-on"
#define KIND_SECURITY "security"

typedef struct {
    Severity severity;
    const char *kind;
    MacroOrigin origin;
    char *knob, *problem, *remedy;
} KeptFinding;

/* The format gives the problem. Copies the texts. */
void check_report(ConfigCheck *check, Finding finding, const char *format, ...) G_GNUC_PRINTF(3, 4);
/* For a line that sets no knob. */
void check_report_at(ConfigCheck *check, Finding finding, MacroOrigin origin, const char *problem);
/* Reports a getter's error, without the place that its message starts with, unless it has been reported. */
void check_report_error(ConfigCheck *check, Finding finding, const GError *error);

/* The knob's expression if the user gave it one that parses and is not the default; else NULL. */
const Expr *check_own_expr(const ConfigCheck *check, const char *knob);
/* Whether the expression names something that only a job can give. */
bool check_needs_job(const ConfigCheck *check, const Expr *expr);
/* Whether the value of any knob has this word in it, so that a macro of that name is in use. */
bool check_is_mentioned(const ConfigCheck *check, const char *word);

#define CHECK(name) void check_##name(ConfigCheck *check);
#include "tools/config/check/checks.def"
#undef CHECK

/* The part of check_ranks() that is about one knob. */
void check_rank(ConfigCheck *check, const char *knob);
/* Likewise of check_scopes(). */
void check_scopes_of(ConfigCheck *check, const char *knob);
/* Warns of the first attribute that the knob reads and that no slot or job has. */
void check_attributes_exist(ConfigCheck *check, const char *knob);

/* Their local names. */
GStrv further_negotiators(const Config *config);

bool finding_bears_on_switch(const KeptFinding *finding);
/* After all parts have run: whether the pool can switch to Haggle, and in *text a line that says so, or why
 * not. Free it with g_free(). */
bool check_verdict(const ConfigCheck *check, char **text);

/* Prints the findings, and returns whether there were only notes. */
bool config_check_run(const Snapshot *snapshot, bool for_htcondor, bool as_json);
