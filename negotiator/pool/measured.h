/* The attributes of a slot that change by themselves, such as its load, and so say nothing of what it is. */
#pragma once

#include "classad/name.h"

bool slot_attribute_is_measured(const Name *name);
