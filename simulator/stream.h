/* A scenario's JobStream as it submits jobs. Its n-th job is the same under every configuration. */
#pragma once

#include "simulator/event-queue.h"
#include "simulator/workload.h"

typedef struct {
    Event event; /* of its next submission; kept by the simulation */
    Draw jobs, gaps;
    int64_t begin, end;
    int64_t left;    /* jobs yet to submit */
    int64_t backlog; /* how many it keeps idle; 0 if it has a rate or submits all at once */
    int64_t idle;    /* kept by the simulation */
    int64_t batches, submitted;
    double due; /* of its next submission; INFINITY for none */
} JobStream;

/* Checks all that can be checked before the run. */
AdTemplate *job_stream_template(const Ad *ad, const UserMaps *maps, const char *path, size_t line,
                                Defaults *defaults, GError **error);
bool job_stream_is_endless(const AdTemplate *template);

/* Errors here and below start with the stream's file and line. It is to be cleared even after one. */
bool job_stream_open(JobStream *stream, const Workload *workload, uint32_t place, GError **error);
void job_stream_clear(JobStream *stream);

/* The ad that the next cluster's jobs share, and their number. Moves `due` on. */
const Ad *job_stream_batch(JobStream *stream, Defaults *defaults, int64_t now, int64_t *count,
                           GError **error);
/* For each of those jobs in turn. */
bool job_stream_run_time(JobStream *stream, int32_t *seconds, GError **error);

/* Roughly how many jobs it has yet to submit, if it has a Count or an End. */
double job_stream_expected(const JobStream *stream, int64_t now);
