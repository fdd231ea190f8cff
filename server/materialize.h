/* max_materialize and max_idle. A schedd makes such a cluster's jobs as earlier ones make room. Here they are
 * all queued at once, with JobMaterializePending, which keeps a job from starting until it is taken off. */
#pragma once

#include "server/service.h"

typedef struct Factories Factories;

Factories *factories_new(void);
void factories_free(Factories *factories);
/* For the store's observer. */
void factories_index(Factories *factories, const StoreChange *change);

/* For a job that is being submitted. Needs no lock. */
void materialize_mark(AdBuilder *builder, Evaluator *evaluator, const Ad *job);
/* Before a commit: lets in the jobs for which there is now room. */
void materialize_due_jobs(Service *service);
