/* The cycle's own copy of the slots and jobs, which follows the store one batch of changes at a time. */
#pragma once

#include "collector/store.h"
#include "negotiator/pool/pool.h"

/* The latest ad, or NULL, for each key that has changed. */
typedef struct {
    GHashTable *slots, *jobs;
} Changes;

Changes changes_new(void);
void changes_clear(Changes *changes);
/* False if it is to neither slots nor jobs. */
bool changes_add(Changes *changes, const StoreChange *change);
void changes_add_everything(Changes *changes, const Store *store);

/* The `data` of the pool's slots and jobs. */
typedef struct {
    const Ad *stored; /* the store's ad when it was copied */
    void *member;     /* the Slot or the Job */
    char key[];
} Reflection;

typedef struct {
    Pool *pool;
    GHashTable *slots, *jobs; /* of Reflection, by key */
} Mirror;

Mirror *mirror_new(const MatchPolicy *policy);
void mirror_free(Mirror *mirror);
void mirror_update(Mirror *mirror, const Changes *changes);
