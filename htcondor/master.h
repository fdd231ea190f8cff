/* The condor_master that started the negotiator: what it hands down, and the news that it expects. */
#pragma once

#include "htcondor/negotiator.h"

typedef struct {
    char *address;          /* may be NULL */
    SharedSession *session; /* of all its children, or else of this one; may be NULL */
    GSocket *socket;        /* on which it expects the negotiator to take commands; may be NULL */
    char *socket_path;      /* if that is behind the shared port; else NULL */
} Master;

/* Once in a process. Takes the keys out of the environment. All is NULL if no master started it. */
const Master *master_inherit(void);

/* Starts a thread that tells the master that the negotiator is ready, and from then on that it is alive. */
void master_keep_informed(const Master *master, Negotiator *negotiator);
