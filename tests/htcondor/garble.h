/* Gives bytes to each decoder of HTCondor's wire protocol, as a peer would. For the fuzzer and the tests. */
#pragma once

#include "htcondor/cedar/stream.h"

enum {
    /* The socket's buffer holds this much, so that no second thread is needed. */
    GARBLE_MAX_SIZE = 32 * 1024,
};

/* The first byte chooses the dialogue, and the peer sends the rest. True if the dialogue succeeded. */
bool garble_feed(const uint8_t *data, size_t size);

void garble_stream_pair(CedarStream **one, CedarStream **other);
/* For CedarServerRules: a server whose sessions are good for no command. */
int64_t garble_no_commands(size_t place);
