/* The macros that HTCondor defines before it reads a file, and which site configurations build on. */
#pragma once

#include "config/macros.h"

/* The unexpanded value, which lasts as long as the process, or NULL. */
const char *builtin_macro(const Macros *macros, const char *name);
