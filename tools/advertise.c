#include "classad/eval.h"
#include "tools/command/command.h"
#include "tools/command/connect.h"
#include "tools/output/output.h"
#include "tools/source/ad-file.h"

static gboolean withdraw, ignored;

static const GOptionEntry options[] = {
    {"withdraw", 0, 0, G_OPTION_ARG_NONE, &withdraw,
     "Remove the slots of these names, which ends their claims", NULL},
    /* condor_advertise needs these for what is always so here. */
    {"multiple", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &ignored, NULL, NULL},
    {"tcp", 0, G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_NONE, &ignored, NULL, NULL},
    G_OPTION_ENTRY_NULL,
};

typedef struct {
    GPtrArray *ads;
    Evaluator *evaluator;
} AdsToAdvertise;

static const char *name_of(Evaluator *evaluator, const Ad *ad)
{
    return ad_string(evaluator, ad, ad_lookup(ad, NAME("Name")) != NULL ? NAME("Name") : NAME("Machine"), "");
}

/* The server checks the ads too, but cannot tell the line. */
static bool collect_named(const Ad *ad, G_GNUC_UNUSED size_t line, void *data, GError **error)
{
    const AdsToAdvertise *batch = data;
    g_ptr_array_add(batch->ads, (void *)ad);
    evaluator_reset(batch->evaluator);
    return *name_of(batch->evaluator, ad) != '\0' ||
           REFUSE(error, INVALID,
                  "an ad to advertise needs a Name, in double quotes, such as Name = \"node1\"");
}

static bool send_withdrawal(char **names, size_t count, GError **error)
{
    Haggle__Withdraw request = HAGGLE__WITHDRAW__INIT;
    request.names = names;
    request.n_names = count;
    g_autoptr(Haggle__Reply) reply = live_call(&request.base, error);
    if (reply == NULL)
        return false;
    output_printf("Withdrew %" G_GUINT64_FORMAT " of %zu ads\n", reply->count, count);
    return reply->count > 0 || REFUSE(error, NOT_FOUND, "no advertised slot is named %s", names[0]);
}

static bool invalidate(const AdsToAdvertise *batch, GError **error)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (guint i = 0; i < batch->ads->len; i++)
        g_ptr_array_add(names, (char *)name_of(batch->evaluator, batch->ads->pdata[i]));
    return send_withdrawal((char **)names->pdata, names->len, error);
}

static bool send_ads(const GPtrArray *ads, GError **error)
{
    g_autoptr(Haggle__AdList) list = ad_list_pack((const Ad *const *)ads->pdata, ads->len);
    Haggle__Advertise request = HAGGLE__ADVERTISE__INIT;
    request.ads = list;
    g_autoptr(Haggle__Reply) reply = live_call(&request.base, error);
    if (reply != NULL)
        output_printf("Advertised %u ad%s for %g seconds\n", ads->len, ads->len == 1 ? "" : "s",
                      reply->lifetime);
    return reply != NULL;
}

static bool run(int argc, char **argv, GError **error)
{
    if (!command_parse(&command_advertise, (const GOptionEntry *[]){options, live_options, NULL}, &argc,
                       &argv, error))
        return false;
    if (withdraw)
        return argc > 1 ? send_withdrawal(argv + 1, argc - 1, error)
                        : usage_error(error, "--withdraw needs a slot's name");
    bool invalidates = argc > 1 && g_str_equal(argv[1], "INVALIDATE_STARTD_ADS");
    bool has_verb =
        invalidates || (argc > 1 && g_regex_match_simple("^UPDATE_[A-Z_]*AD[A-Z_]*$", argv[1], 0, 0));
    char **paths = argv[1 + has_verb] != NULL ? argv + 1 + has_verb : (char *[]){"-", NULL};

    g_autoptr(GPtrArray) ads = ad_array_new();
    g_autoptr(Evaluator) evaluator = evaluator_new(0);
    AdsToAdvertise batch = {ads, evaluator};
    for (char **path = paths; *path != NULL; path++) {
        AdFile file = {.path = *path, .wanted = AD_SLOT, .stand_ins = AD_OTHER, .refuses_empty = true};
        if (!ad_file_read(&file, collect_named, &batch, error))
            return false;
    }
    return invalidates ? invalidate(&batch, error) : send_ads(ads, error);
}

const Command command_advertise = {
    .name = "advertise",
    .arguments = "[OPTION...] [UPDATE_STARTD_AD | INVALIDATE_STARTD_ADS] [FILE]...",
    .summary = "Offer slots to the live pool, or renew them",
    .example = "haggle advertise slots.ads\nhaggle advertise --withdraw slot1@node7",
    .run = run,
};
