/* The options with which HTCondor's tools choose and print ads: -constraint, -sort, -limit, -af, -format,
 * -print-format, -long, -json, -xml and -attributes. A command adds its own table for when none asks for the
 * ads themselves.
 */
#pragma once

#include "classad/eval.h"
#include "tools/source/snapshot-live.h"

/* For command_parse(). */
extern const GOptionEntry ad_output_options[];

typedef struct AdOutput AdOutput;

/* From what was parsed. Fails with a USAGE_ERROR. */
AdOutput *ad_output_new(GError **error);
void ad_output_free(AdOutput *output);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(AdOutput, ad_output_free)

/* Adds a condition of the command's own, and takes over the reference. */
void ad_output_require(AdOutput *output, const Expr *condition);
/* Whether there is a condition or a limit. */
bool ad_output_may_omit(const AdOutput *output);
bool ad_output_sorts(const AdOutput *output);
/* INT64_MAX for none. */
int64_t ad_output_limit(const AdOutput *output);
/* For userMap() in the user's expressions. At most once. */
void ad_output_set_user_maps(AdOutput *output, const UserMaps *maps);

/* Whether ad_output_print() is wanted, and not the command's table. */
bool ad_output_prints_ads(const AdOutput *output);
/* Whether a -print-format asks for the command's title before the ads, and its totals after them. */
bool ad_output_wants_title(const AdOutput *output);
bool ad_output_wants_summary(const AdOutput *output);
/* What a live pool must send. `names`, with spaces between, are the attributes that the command itself reads.
 * Borrowed. */
const LiveFilter *ad_output_filter(AdOutput *output, const char *names);

/* An ad's place in a command's own order: by the texts, with numbers in them by value, then the numbers. */
typedef struct {
    const char *texts[2]; /* borrowed from the ad or the evaluator; or NULL for every ad */
    int64_t numbers[2];
} AdOrder;
typedef AdOrder (*AdOrderOf)(Evaluator *evaluator, const Ad *ad);

/* The ads that meet the conditions, by -sort and then by `order` if that is not NULL, up to -limit. The
 * caller frees the array, which borrows the ads. */
GPtrArray *ad_output_select(const AdOutput *output, const GPtrArray *ads, int64_t now, AdOrderOf order);
void ad_output_print(const AdOutput *output, const GPtrArray *ads, int64_t now);
