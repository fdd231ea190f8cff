/* Noticing that a reconfiguration may change who a client is. */
#pragma once

#include "htcondor/cedar/security.h"

/* A text to compare: the knobs of authentication, and when the keys and maps that they name last changed.
 * Free with g_free(). */
char *identity_settings_describe(const Security *security, const Config *config);
