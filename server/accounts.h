/* Charges the ledger for each occupied slot, in the transaction that occupies or frees it.
 *
 * An account is written only when what it has in use changes. In between, its priority and usage are a
 * function of that row and the time, so a restart can neither lose usage nor charge it twice. */
#pragma once

#include "negotiator/driver/clock-step.h"
#include "negotiator/result/result.h"
#include "server/session.h"

typedef struct Accounts Accounts;

Accounts *accounts_new(void);
void accounts_free(Accounts *accounts);
/* Notes the occupied slots that a put touches. */
void accounts_index(Accounts *accounts, const StoreChange *change);

/* Reads the ledger once the slots have been restored. Of the time that no server ran, it charges only what
 * passed before they would have expired. */
bool accounts_start(Service *service, GError **error);
/* Drops what is not on disk. */
bool accounts_reload(Service *service, GError **error);

/* The latest time up to which the store accounts for anything. */
int64_t accounts_last_written(const Service *service);
/* When the clock has been set: moves the hourly usage in the store, and once that is committed along with the
 * accounts' rows, what is in memory. */
void accounts_step_usage(Service *service, ClockStep step);
void accounts_follow_step(Service *service, ClockStep step);

/* The steps of a transaction: before its commit, and after its success or failure. */
void accounts_settle(Service *service);
void accounts_committed(Accounts *accounts);
void accounts_roll_back(Service *service);

/* The caller commits after each of these. */
void accounts_change_policy(Service *service, const Policy *old);
void accounts_record_cycle(Service *service, const CycleResult *result);

/* Brings the hourly usage up to now, and commits. */
void accounts_meter(Service *service);
/* A copy of the ledger as of now. */
Ledger *accounts_ledger(Service *service);

bool answer_edit_account(Session *session, const Haggle__EditAccount *request, Haggle__Reply *reply,
                         GError **error);
