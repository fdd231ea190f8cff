#include "tools/source/ad-file.h"

#include "classad/job-status.h"
#include "classad/literal.h"
#include "config/knobs.h"
#include "tools/output/output.h"
#include "tools/output/progress.h"

#include <string.h>

static const struct {
    AdKinds kind;
    const char *one, *several;
    const char *without; /* what follows if there are none */
} kinds[] = {
    {AD_SLOT, "a slot", "slots", ""},
    {AD_JOB, "a job", "jobs", ""},
    {AD_ACCOUNT, "an account", "accounts", ", so it sets no priority, ceiling or floor"},
    {AD_SCENARIO, "part of a scenario", "machine types or job streams", ""},
};

typedef struct {
    const AdFile *file;
    const char *name; /* of the file, in messages */
    AdChecker *checker;
    AdSink sink;
    void *data;
    AdKinds found;
    const Ad *first;
    bool met_untyped;
    bool any_queued, any_ended; /* among the jobs; one with no JobStatus may be either */
} AdFileReader;

AdKinds ad_kind_among(const Ad *ad, AdKinds wanted)
{
    AdKinds stated = ad_stated_kind(ad);
    if (stated != 0 || (wanted & (wanted - 1)) == 0)
        return stated ?: wanted;
    if (ad_apparent_kinds(ad) & AD_ACCOUNT)
        return AD_ACCOUNT;
    /* A claimed slot may have copies of its job's attributes. */
    return ad_lookup(ad, NAME("Owner")) != NULL || ad_lookup(ad, NAME("User")) != NULL ? AD_JOB : AD_SLOT;
}

static const char *one_of(AdKinds some)
{
    size_t i = 0;
    while (!(kinds[i].kind & some))
        i++;
    return kinds[i].one;
}

static bool has_knobs(const Ad *ad)
{
    const Name *name;
    const Expr *expr;
    for (AdIter iter = {.ad = ad}; ad_iter_next(&iter, &name, &expr);)
        if (strchr(name->text, '_') != NULL &&
            (knob_find(name->text) != NULL || strpbrk(name->text, G_CSET_a_2_z) == NULL))
            return true;
    return false;
}

/* Only a warning, since an ad may have any attributes. */
static void check_resemblance(const AdFileReader *reader, const Ad *ad, AdKinds kind, size_t line)
{
    AdKinds apparent = ad_apparent_kinds(ad);
    bool is_named = ad_lookup(ad, NAME("Name")) != NULL || (apparent & AD_JOB);
    const char *likeness = !is_named && has_knobs(ad) ? "a configuration"
                           : apparent != 0 && !(apparent & (kind | reader->file->stand_ins))
                               ? one_of(apparent)
                               : NULL;
    if (likeness != NULL)
        output_warning("%s:%zu: this looks like %s, but is read as %s; is it the right file?", reader->name,
                       line, likeness, one_of(kind));
    else if (!is_named && apparent == 0 && reader->file->stand_ins == 0)
        output_warning("%s:%zu: this has none of the usual attributes of %s; is it the right file?",
                       reader->name, line, one_of(kind));
}

static void note_status(AdFileReader *reader, const Ad *job)
{
    int64_t status = literal_integer(job, NAME("JobStatus"));
    bool has_ended = status_has_ended(status);
    reader->any_queued |= !has_ended;
    reader->any_ended |= has_ended || status == 0;
}

static bool take_ad(const Ad *ad, size_t line, void *data, GError **error)
{
    AdFileReader *reader = data;
    const AdFile *file = reader->file;
    AdKinds kind = ad_kind_among(ad, file->wanted);
    reader->found |= kind;
    if (reader->first == NULL)
        reader->first = ad_ref(ad);
    if (!reader->met_untyped && ad_lookup(ad, NAME("MyType")) == NULL) {
        reader->met_untyped = true;
        check_resemblance(reader, ad, kind, line);
    }
    if (kind & (file->wanted | file->stand_ins) & ~AD_OTHER)
        ad_checker_add(reader->checker, ad, kind, reader->name, line);
    if (kind == AD_JOB)
        note_status(reader, ad);
    return reader->sink(ad, line, reader->data, error);
}

static char *describe_lack(const AdFileReader *reader, const char *several)
{
    if (reader->first == NULL)
        return g_strdup_printf("%s: no %s here: there is no ad in it", reader->name, several);
    const char *type = literal_string(reader->first, NAME("MyType"));
    if (type != NULL)
        return g_strdup_printf("%s: no %s here, but ads whose MyType is \"%s\"", reader->name, several, type);
    return g_strdup_printf("%s: no %s here, but %s", reader->name, several, one_of(reader->found));
}

static bool check_kinds(const AdFileReader *reader, GError **error)
{
    const AdFile *file = reader->file;
    bool is_refused =
        reader->first == NULL ? file->refuses_empty : file->refuses_others && !(reader->found & file->wanted);
    /* This is how to say that there are none. */
    if ((reader->found & file->stand_ins) || (g_str_equal(file->path, "/dev/null") && !is_refused))
        return true;
    /* A new pool has no accounts. */
    if (reader->first == NULL && file->wanted == AD_ACCOUNT && !is_refused)
        return true;
    for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++) {
        if (!(kinds[i].kind & file->wanted & ~reader->found))
            continue;
        g_autofree char *lack = describe_lack(reader, kinds[i].several);
        if (is_refused) {
            g_set_error_literal(error, CLASSAD_ERROR, CLASSAD_ERROR_INVALID, lack);
            return false;
        }
        output_warning("%s%s", lack, kinds[i].without);
    }
    return true;
}

static void check_statuses(const AdFileReader *reader)
{
    if (!(reader->found & reader->file->wanted & AD_JOB))
        return;
    if (reader->file->jobs == JOBS_IN_QUEUE && !reader->any_queued)
        output_warning("%s: every job here has ended, as in a history and not a queue", reader->name);
    if (reader->file->jobs == JOBS_IN_HISTORY && !reader->any_ended)
        output_warning("%s: no job here has ended, as in a queue and not a history", reader->name);
}

bool ad_file_read(const AdFile *file, AdSink sink, void *data, GError **error)
{
    g_autoptr(AdChecker) own = file->checker == NULL ? ad_checker_new() : NULL;
    AdFileReader reader = {.file = file,
                           .name = g_str_equal(file->path, "-") ? "standard input" : file->path,
                           .checker = file->checker ?: own,
                           .sink = sink,
                           .data = data};
    bool is_read = file->text != NULL
                       ? ads_read_text(file->path, file->text, strlen(file->text), take_ad, &reader, error)
                       : progress_read_ads(file->path, take_ad, &reader, error);
    is_read = is_read && check_kinds(&reader, error);
    ad_unref(reader.first);
    if (is_read)
        check_statuses(&reader);
    if (is_read && own != NULL)
        warn_of_wrong_types(own);
    return is_read;
}

void warn_of_wrong_types(const AdChecker *checker)
{
    g_auto(GStrv) warnings = ad_checker_warnings(checker);
    for (char **warning = warnings; *warning != NULL; warning++)
        output_warning("%s", *warning);
}
