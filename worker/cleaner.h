/* Cleaning up after a starter that was killed.
 *
 * The worker does that while it lives. In case it dies too, it keeps one more process, the cleaner, which
 * waits for that and then does the same. So no part of a job runs on while another machine starts it. */
#pragma once

#include "worker/claim-file.h"

/* Kills what is left of the job and removes its scratch folder. The starter must be gone. Any thread may call
 * this. */
void clean_up_claim(const ClaimFile *file);

/* Starts a cleaner for the folder of claim files, and another whenever that one dies. */
void cleaner_start(const char *folder);
/* What that process does. */
void cleaner_run(const char *folder);
