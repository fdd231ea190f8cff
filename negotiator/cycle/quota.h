/* The arithmetic of group quotas. `records` is by Group.index. */
#pragma once

#include "negotiator/policy/policy.h"
#include "negotiator/result/result.h"

/* Sets each group's subtree quota, own quota and cap. */
void quotas_assign(const Policy *policy, double pool_size, GroupRecord *records);
/* One round: sets what each group is allocated, and the surplus that moves, from what each wants. */
void quotas_allocate(const Policy *policy, double pool_size, GroupRecord *records);
/* After the first round's allocation: sets what is attainable. `free_gpus` is their part of the pool's size.
 */
void quotas_find_attainable(const Policy *policy, double pool_size, double free_gpus, GroupRecord *records);
