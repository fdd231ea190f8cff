/* The values of a job's JobStatus and JobUniverse. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef enum {
    JOB_IDLE = 1,
    JOB_RUNNING = 2,
    JOB_REMOVED = 3,
    JOB_COMPLETED = 4,
    JOB_HELD = 5,
    JOB_TRANSFERRING_OUTPUT = 6,
    JOB_SUSPENDED = 7,
} JobStatus;

static inline bool status_holds_slot(int64_t status)
{
    return status == JOB_RUNNING || status == JOB_TRANSFERRING_OUTPUT || status == JOB_SUSPENDED;
}

static inline bool status_has_ended(int64_t status)
{
    return status == JOB_COMPLETED || status == JOB_REMOVED;
}

/* Of HoldReasonCode. */
enum {
    HOLD_CODE_USER_REQUEST = 1,
    HOLD_CODE_JOB_POLICY = 3,
    HOLD_CODE_SUBMITTED_ON_HOLD = 15,
    HOLD_CODE_SYSTEM_POLICY = 26,
    HOLD_CODE_OUT_OF_MEMORY = 34,
    HOLD_CODE_JOB_DURATION = 46,
    HOLD_CODE_EXECUTE_DURATION = 47,
};

typedef enum {
    UNIVERSE_VANILLA = 5,
    UNIVERSE_SCHEDULER = 7,
    UNIVERSE_GRID = 9,
    UNIVERSE_JAVA = 10,
    UNIVERSE_PARALLEL = 11,
    UNIVERSE_LOCAL = 12,
    UNIVERSE_VM = 13,
} Universe;

/* Its jobs run on the machine that has the queue. */
static inline bool universe_is_local(int64_t universe)
{
    return universe == UNIVERSE_SCHEDULER || universe == UNIVERSE_LOCAL;
}

static inline bool universe_needs_slot(int64_t universe)
{
    return !universe_is_local(universe) && universe != UNIVERSE_GRID;
}
