/* What slot-holds.c and debt-holds.c share while the holds are being chosen. */
#pragma once

#include "negotiator/rules/gang-members.h"
#include "negotiator/rules/hold-outlook.h"
#include "negotiator/rules/hold-plan.h"

enum {
    /* Trying a job on an emptied machine takes microseconds, and a job that fits none tries them all. So a
     * cycle starts no search after this many tries for debts, and as many for long waits; and a job whose
     * search was long and vain is paused. */
    MAX_TRIES = 4096,
    LONG_SEARCH = 64,
};

struct SlotHolds {
    const RuleContext *context;
    SlotHold **by_slot;
    GHashTable *earlier; /* of EarlierHold, by slot */

    /* While choosing. */
    const ReservationSettings *settings;
    Windows *paused;
    GPtrArray *chosen;
    GangTable *gangs;          /* made when needed */
    GHashTable *sites;         /* see sites_in() */
    GHashTable *earlier_sites; /* by submitter: those that were held for it */
    GHashTable *for_debts;     /* the Reservations that have holds for a debt, by run */
    HoldPlanner *planner;
    double *promised, *held_by; /* by submitter */
    double budget, held;
    double part; /* of the budget, for one submitter */
    uint32_t count, tries;
    bool exhausted; /* a machine fitted, but was more than may be held */

    /* While choosing for debts; else NULL. */
    Outlooks *outlooks;
    Creditor *creditor;
    bool within_own_share; /* see creditor_room() */
    uint32_t most_tries;
};

/* Adds what holds it may to the reservation, and lists it or pauses it. Returns false if the job needs no
 * hold, since it asks for one core and has all that it needs. */
bool holds_choose_for(SlotHolds *holds, Reservation *reservation);
void holds_choose_for_debts(SlotHolds *holds, GArray *creditors);
bool holds_creditor_may_hold_more(const SlotHolds *holds);
