/* The worker's side of the conversation with the server: it offers the machine, follows the stream of its
 * claims, reports their ends, and connects again after a break. */
#pragma once

#include "classad/ad.h"

typedef struct {
    const Ad *machine;
    double update_interval;
    char *cgroup; /* or NULL */
    char *scratch_base;
    bool names_domain;  /* the configuration decides the machine's FileSystemDomain */
    bool beside_server; /* the server started this worker */
} WorkerSettings;

typedef struct Link Link;

/* `home` is as for client_connect(), and `folder` is where claim files are kept. */
Link *link_new(const char *home, const char *folder, const WorkerSettings *settings, GError **error);
void link_free(Link *link);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Link, link_free)

/* Runs the main loop until link_stop() has done its work, or the server refuses this worker. */
bool link_run(Link *link, GError **error);

void link_configure(Link *link, const WorkerSettings *settings);
/* Stops the jobs, which go back to idle, and withdraws the machine. */
void link_stop(Link *link);
