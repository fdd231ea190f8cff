/* How commands reach the live pool. */
#pragma once

#include "collector/client.h"

/* --home, for command_parse(). */
extern const GOptionEntry live_options[];

/* What --home gave, or NULL. */
const char *live_home(void);
/* Connects to the pool that the options name, for one request and its reply. */
Haggle__Reply *live_call(const ProtobufCMessage *request, GError **error);
