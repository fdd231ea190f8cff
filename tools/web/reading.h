/* One reading of the source: its snapshot, the cycle on that, and all that several pages need of the two. */
#pragma once

#include "tools/web/core-use.h"
#include "tools/web/history.h"
#include "tools/why/queue-summary.h"

enum {
    PAST_SECONDS = 7 * 86400
};

typedef struct {
    Inquiry *inquiry;
    QueueSummary *queue;
    CoreUse *cores;
    Delivery *past;      /* in the last PAST_SECONDS, if the jobs are from files; else NULL */
    const History *seen; /* since the server started */
    GAsyncQueue *new_warnings;
    GPtrArray *warnings; /* of char *: those of the reading itself */
} Reading;

/* It lasts until the process ends, and takes over the process's warnings. Once in a process. */
Reading *reading_new(const History *seen, GError **error);

static inline const CycleResult *reading_result(const Reading *reading)
{
    return reading->inquiry->negotiation->result;
}
