/* The machines and jobs of a simulation. Every configuration runs on the same one, and none changes it. */
#pragma once

#include "classad/formats/reader.h"
#include "negotiator/ads/ad-checker.h"
#include "negotiator/ads/defaults.h"
#include "simulator/ad-template.h"

#define NEVER INT64_MAX
/* About 68 years. It bounds every span of time, so that sums of them cannot overflow. */
#define MAX_SECONDS INT32_MAX

/* A slot with no job on it. Times count from the start. */
typedef struct {
    const Ad *ad;
    int64_t joins, leaves;
    int64_t period; /* after which it does both again; 0 for never */
} PlannedMachine;

typedef struct {
    const Ad *ad; /* without its ids and times */
    int64_t queued;
    int64_t cluster;
    int32_t proc;
    int32_t run_seconds;
} PlannedJob;

/* Why a job of a trace is left out. */
typedef enum {
    SKIP_NO_OWNER,
    SKIP_NO_QDATE,
    SKIP_NO_RUN_TIME,
    SKIP_NEVER_RAN,
    SKIP_NO_SLOT_NEEDED,
    SKIP_PARTIAL,
    SKIP_REPEATED,
    SKIP_TOO_LATE,
    SKIP_COUNT,
} SkipCause;

typedef struct {
    uint64_t jobs;
    char *first; /* file:line, or NULL */
} Skipped;

typedef struct {
    int64_t start;
    int64_t end; /* NEVER to run until the work is done */
    uint64_t seed;
    GArray *machines;    /* of PlannedMachine */
    GArray *jobs;        /* of PlannedJob, in order of arrival */
    GPtrArray *streams;  /* of AdTemplate */
    GPtrArray *accounts; /* of const Ad */
    int64_t last_cluster;
    Skipped skipped[SKIP_COUNT];
} Workload;

typedef struct {
    const char *const *jobs, *const *scenarios; /* NULL-terminated paths, or NULL */
    const GPtrArray *slots, *queued, *accounts; /* ads of a snapshot */
    const int64_t *start;                       /* NULL for the first arrival */
    int64_t duration;                           /* 0 for none */
    uint64_t seed;
    /* Gives the sink each ad of one of those files, and the checker those of its slots and jobs. */
    bool (*read)(const char *path, bool is_scenario, AdChecker *checker, AdSink sink, void *data,
                 GError **error);
    void (*checked)(const AdChecker *checker); /* once it has seen all */
} WorkloadSources;

/* The configuration gives ads their defaults. A G_OPTION_ERROR says that a source or the duration is missing.
 */
Workload *workload_load(const WorkloadSources *sources, const Config *config, GError **error);
void workload_free(Workload *workload);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Workload, workload_free)

/* A stable word. */
const char *skip_cause_name(SkipCause cause);
/* A sentence with the count. Free with g_free(). */
char *skipped_describe(const Workload *workload, SkipCause cause);
