#include "worker/lease.h"

#include "worker/system.h"

#include <sys/mman.h>
#include <unistd.h>

static const double LONGEST_MARGIN_SECONDS = 15;

Lease *lease_new(int *descriptor, GError **error)
{
    *descriptor = system_memory_file("haggle-lease");
    if (*descriptor < 0 || ftruncate(*descriptor, sizeof(Lease)) != 0) {
        system_failure(error, "cannot make the lease");
        return NULL;
    }
    return lease_open(*descriptor, error);
}

Lease *lease_open(int descriptor, GError **error)
{
    Lease *lease = mmap(NULL, sizeof *lease, PROT_READ | PROT_WRITE, MAP_SHARED, descriptor, 0);
    if (lease == MAP_FAILED) {
        system_failure(error, "cannot map the lease");
        return NULL;
    }
    return lease;
}

void lease_renew(Lease *lease, double sent, double lifetime)
{
    double margin = MIN(lifetime / 6, LONGEST_MARGIN_SECONDS);
    lease->kill_at = sent + lifetime - margin;
    lease->stop_at = sent + lifetime - 2 * margin;
}
