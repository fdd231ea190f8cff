/* condor_fetchlog. */
#pragma once

#include "htcondor/setup.h"

/* Reads the request and answers it. Only the negotiator's own two logs are served, with those rotated. */
void fetch_log_serve(CedarStream *stream, const Setup *setup);
