/* The way to a daemon: direct, or by asking its connection broker (CCB) to have it call back. */
#pragma once

#include "htcondor/cedar/address.h"
#include "htcondor/cedar/security.h"

/* A stream to the daemon itself, past any broker and shared port. */
CedarStream *cedar_connect(const Security *security, const CedarAddress *address, double timeout,
                           GError **error);
