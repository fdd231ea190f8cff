/* The steps of a negotiation, which fetching and answering share. */
#pragma once

#include "htcondor/negotiate-call.h"

/* Takes `clause`, which may be NULL, as a further constraint on the jobs. */
bool negotiate_call_open(const NegotiateCall *negotiation, ScheddLine *line, const Expr *clause,
                         GError **error);
/* Opens a negotiation and takes a list, with `selection` if that is not NULL. NULL if the schedd fails. */
GArray *negotiate_call_open_with_list(const NegotiateCall *negotiation, ScheddLine *line,
                                      const Expr *selection, uint32_t wanted, bool *is_open, GError **error);
bool negotiate_call_end(ScheddLine *line, bool is_open, GError **error);
/* Only a submitter that is asked for by name is curbed. */
bool negotiate_call_may_be_curbed(const NegotiateCall *negotiation);

/* A constraint for the jobs that are in the table's autoclusters, or with `wanted` false for the others. */
const Expr *select_autoclusters(GHashTable *table, bool wanted);
GArray *listed_requests_new(void);
uint64_t listed_requests_count_jobs(const GArray *requests);
