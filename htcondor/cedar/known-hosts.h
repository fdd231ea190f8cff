/* HTCondor's known_hosts file, which vouches for servers whose CA is not trusted. Its lines are
 * "[!]HOST METHOD DETAIL", and only the first for a host counts. */
#pragma once

#include "htcondor/cedar/tls.h"

/* Whether the host's line has this certificate, given in base64, and no "!". A host without a line gets one,
 * which has a "!" unless BOOTSTRAP_SSL_SERVER_TRUST is on. */
bool known_hosts_trust(const TlsSettings *settings, const char *host, const char *certificate);
/* Records that the host proved itself in another way, so that it is never trusted at first sight. */
void known_hosts_note(const TlsSettings *settings, const char *host, const char *method, const char *user);
