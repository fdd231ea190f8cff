/* Derives the slots as they stand from the advertised slots, their claims and the drains. */
#pragma once

#include "server/claims.h"

/* Brings STORE_SLOTS up to date, in proportion to the claims on the advertised slots that are outdated. */
void slots_derive(Service *service);
