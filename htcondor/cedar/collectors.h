/* A pool's collectors, and the choice of the one to ask. */
#pragma once

#include "htcondor/cedar/session.h"

/* The addresses in `hosts`; or if that is NULL those in COLLECTOR_HOST, this machine's first. Free with
 * g_strfreev(). */
GStrv cedar_collectors(const Config *config, const char *hosts, GError **error);

/* The callee's timeout is for the start of a command only, and may be short. */
typedef bool (*CollectorQuestion)(const Callee *collector, void *data, GError **error);

/* Asks one collector after another until one answers. No two have quite the same ads, so the process stays
 * with that one for as long as it answers. Any thread may call this. */
bool cedar_ask_collectors(GStrv collectors, double timeout, CollectorQuestion ask, void *data,
                          GError **error);
