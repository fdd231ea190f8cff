/* What the store holds of a bulk action (bulk.h) from the commit that decides it to its last step. */
#pragma once

#include "server/action-kinds.h"

/* The request, who made it and when, and the ids of its jobs, which are in order. Needs no lock. */
const Ad *action_note_new(const Act *act, const GPtrArray *jobs, GError **error);
void action_note_put(Store *store, const Ad *note);
/* The jobs before this one have had their turn. */
void action_note_advance(Store *store, JobId next);
void action_note_remove(Store *store);

typedef struct {
    Haggle__Act *request; /* of whose selection only the constraint is left */
    int64_t asked;
    char *user;
    bool is_administrator;
    GPtrArray *jobs; /* of const Ad: those in the queue that have yet to have their turn */
} UnfinishedAction;

/* Leaves `request` NULL if there is none. */
bool action_note_read(const Store *store, UnfinishedAction *action, GError **error);
void unfinished_action_clear(UnfinishedAction *action);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(UnfinishedAction, unfinished_action_clear)
