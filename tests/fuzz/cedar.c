/* HTCondor's wire protocol: packets, ads, the server's side of a session, request lists and addresses. */
#include "tests/fuzz/fuzz.h"
#include "tests/htcondor/garble.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    garble_feed(data, size);
    return 0;
}
