/* The accountant, which keeps priorities and usage. Its data is the ledger, and that word means nothing else:
 * the accounts of submitters and groups, and the notes that rules keep. It is all that outlasts a cycle.
 * One thread uses a ledger at a time; a copy is how another gets one. */
#pragma once

#include "negotiator/policy/policy.h"
#include "negotiator/pool/pool.h"
#include "negotiator/result/result.h"

#define MIN_REAL_PRIORITY 0.5

typedef enum {
    LEASE_FACTOR,
    LEASE_CEILING,
    LEASE_FLOOR,
    LEASE_KINDS,
} LeaseKind;

/* See leases.h. */
typedef struct {
    int64_t expiration;    /* 0 if none is in effect */
    double prior;          /* the figure that comes back then */
    bool prior_is_default; /* a factor that follows the policy */
    bool ever_given;       /* as in HTCondor, the account's ad goes on showing a lease that has ended */
} Lease;

/* Read-only: the functions below keep the fields consistent. */
typedef struct {
    const char *name;
    bool is_group;   /* a group's figures count its own submitters only */
    double priority; /* real_priority * factor; lower is better */
    double real_priority;
    double factor;
    bool factor_is_set; /* if not, it follows the policy */
    double ceiling;     /* negative for none */
    double floor;
    Lease leases[LEASE_KINDS];
    double weight_in_use;
    int64_t slots_in_use;
    double surcharge; /* weight that rules charge on top of what is in use */
    double weighted_seconds, slot_seconds;
    int64_t first_usage, last_usage; /* 0 if never */
    int64_t updated;                 /* when it was last advanced; 0 if unknown */
    const Ad *source;                /* the ad that it was read from, or NULL */
} Account;

typedef struct Ledger Ledger;

Ledger *ledger_new(void);
Ledger *ledger_copy(const Ledger *ledger);
void ledger_free(Ledger *ledger);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Ledger, ledger_free)

/* Takes in an Accounting ad, the one numbered ad of `condor_userprio -long`, or a rule's note. An account
 * replaces any of its name. A bad ad changes nothing. */
bool ledger_put_ad(Ledger *ledger, const Policy *policy, const Ad *ad, GError **error);
/* A new ledger from an array of such ads. */
Ledger *ledger_from_ads(const GPtrArray *ads, const Policy *policy, GError **error);
/* The accounts by name, then the notes: all that ledger_from_ads() needs to give this ledger back.
 * Each has a MyType and a Name, which together are unique. */
GPtrArray *ledger_to_ads(const Ledger *ledger);
const Ad *account_to_ad(const Account *account);
/* Accounting ads as `condor_userprio -modular` has them: the groups, then the submitters by name. Quotas,
 * demand and shares come from `result`; if that is NULL, they stay as in the ads that were read. */
GPtrArray *accounting_ads(const Ledger *ledger, const Policy *policy, const CycleResult *result);

/* NULL if there is none. Valid until the account is deleted. */
const Account *ledger_find(const Ledger *ledger, const char *name);
/* Of const Account, in no stated order. */
const GPtrArray *ledger_accounts(const Ledger *ledger);
/* It changes when an account is deleted, and no other ledger ever has the same. */
uint64_t ledger_accounts_stamp(const Ledger *ledger);
/* The latest time to which any account was advanced. */
int64_t ledger_updated(const Ledger *ledger);

/* Brings every account up to `now`: priorities decay, and what is in use accrues. A cycle reads the
 * priorities as they stand, so a running pool calls this before each. Time never runs backwards. */
void ledger_advance(Ledger *ledger, const Policy *policy, int64_t now);
/* Brings the submitter's account and its group's up to `now`, opening them if need be, then adds to what
 * they have in use. The amounts are negative when a claim ends. */
void ledger_charge(Ledger *ledger, const Policy *policy, const char *submitter, double weight, int64_t slots,
                   int64_t now);
/* For an owner that does not follow each claim: advances, then takes what is in use from a prepared pool. */
void ledger_observe(Ledger *ledger, const Policy *policy, const Pool *pool, int64_t now);
/* After a change of policy: renews the factors that follow it, and the groups' use. */
void ledger_apply_policy(Ledger *ledger, const Policy *policy);

/* The edits of condor_userprio. */
typedef enum {
    EDIT_FACTOR,
    EDIT_REAL_PRIORITY,
    EDIT_CEILING,
    EDIT_FLOOR,
    EDIT_ACCUMULATED_USAGE,
    EDIT_FIRST_USAGE,
    EDIT_LAST_USAGE,
    EDIT_RESET_USAGE, /* the value is unused in these three */
    EDIT_RESET_ALL,   /* and so is the name */
    EDIT_DELETE,      /* an account with claims starts afresh, and keeps them */
} AccountEdit;

/* Setting a figure opens the account if need be. Fails on a value out of range. */
bool ledger_edit(Ledger *ledger, const Policy *policy, const char *name, AccountEdit edit, double value,
                 int64_t now, GError **error);

/* A note is an ad with MyType = "RuleNote", the rule's name in Rule, and a Name of the rule's choice.
 * Gives the rule's notes, as const Ad in no stated order, or NULL. */
const GPtrArray *ledger_notes(const Ledger *ledger, const char *rule);
/* A builder with those three attributes set. */
AdBuilder *ledger_note_new(const char *rule, const char *name);

/* These three are for cycle_commit(). `notes` replaces the rule's, and may be NULL. */
void ledger_set_notes(Ledger *ledger, const char *rule, const GPtrArray *notes);
void ledger_clear_surcharges(Ledger *ledger, const Policy *policy, int64_t now);
void ledger_set_surcharge(Ledger *ledger, const Policy *policy, const char *submitter, double weight,
                          int64_t now);
