/* One submitter's requests at one schedd, kept between cycles as jobs of the pool. */
#pragma once

#include "htcondor/ip-versions.h"
#include "htcondor/negotiate-call.h"
#include "negotiator/driver/driver.h"
#include "negotiator/driver/grants.h"

typedef struct RequestList RequestList;

/* The `data` of the pool's idle jobs. */
typedef struct {
    RequestList *list;
    const Ad *ad;       /* as the schedd last listed it */
    const Ad *job;      /* as the pool has it */
    GPtrArray *entries; /* of DriverEntry: one for each job that has no match yet */
    int64_t place;      /* rises along the list */
    const char *told;   /* obstacle_name() of its last rejection, or NULL */
} JobRequest;

struct RequestList {
    const Ad *submitter;
    bool advertised;
    GPtrArray *requests;    /* of JobRequest */
    uint32_t expected_jobs; /* how many are idle, as far as is known */
    IdleJobs jobs;
    bool has_affinity; /* and that rule is an Affinity or AntiAffinity */

    NegotiateCall *answers; /* that wait to be sent; may be NULL */
    double rejected_at, all_rejected_at;
    FetchCause fetch;
    double due, pause;                /* of the next routine fetch, and from then to the one after */
    double fetched_at, fetch_seconds; /* of the last */
    double not_before;                /* no fetch, since the schedd has just had no job for any match */
    bool is_listed;                   /* in the collector's last answer */
};

RequestList *request_list_new(const Ad *submitter, bool advertised, double now);
/* It must be empty. */
void request_list_free(RequestList *list);

/* Where a submitter's schedd listens; "" if the ad does not say. */
const char *submitter_schedd_address(const Ad *submitter);
const char *request_list_submitter(const RequestList *list);
/* Those of its schedd. */
IpVersions request_list_ip_versions(const RequestList *list);
/* Made if there are none. */
NegotiateCall *request_list_answers(RequestList *list);

/* Makes the list and the pool's jobs agree with `listed`, of ListedRequest, or with NULL empties them.
 * `in_order` says that the requests lack the priorities that order them. True if that changes the pool. */
bool request_list_update(RequestList *list, CycleDriver *driver, const GArray *listed, bool in_order);
/* Takes the jobs of the autoclusters of those matches that were not sent, of MatchAnswer, out of the pool. */
void request_list_drop_unsent(RequestList *list, CycleDriver *driver, const GPtrArray *matches);
/* Takes one of its jobs out of the pool. */
void request_take_job(JobRequest *request, CycleDriver *driver);
