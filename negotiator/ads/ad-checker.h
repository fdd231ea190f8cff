/* Finds the attributes that do not have the type that attributes.def gives them, and so would switch off a
 * limit or a rule in silence. What ads share through a base is looked at once. */
#pragma once

#include "negotiator/ads/attributes.h"

typedef struct AdChecker AdChecker;

AdChecker *ad_checker_new(void);
void ad_checker_free(AdChecker *checker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AdChecker, ad_checker_free)

/* `kind` is one kind. `source` must outlive the checker, and `line` is 0 if the ad has none. */
void ad_checker_add(AdChecker *checker, const Ad *ad, AdKinds kind, const char *source, size_t line);
/* The same for some attributes of a job, whose others are not known. */
void ad_checker_add_edits(AdChecker *checker, const Ad *edits, const char *source);

/* A word without quotes may name another ad's attribute. Shown the pool's ads, the checker can tell. */
void ad_checker_compare(AdChecker *checker, const GPtrArray *slots, const GPtrArray *jobs);

/* One line for each source and attribute, however many ads have the fault. Free with g_strfreev(). */
GStrv ad_checker_warnings(const AdChecker *checker);
