#include "tools/submit/submission.h"

#include "classad/eval.h"
#include "classad/literal.h"
#include "collector/folder-origin.h"
#include "config/macros.h"
#include "submit/unkept.h"
#include "submit/unsupported.h"
#include "tools/output/output.h"
#include "tools/source/ad-file.h"

#include <string.h>
#include <sys/stat.h>

/* A larger file is taken for ads, and is read as a stream. */
enum {
    MAX_DESCRIPTION_BYTES = 64 << 20
};

typedef struct {
    Submission *submission;
    Evaluator *evaluator;
    const char *folder, *domain;
    GArray *lines;          /* of size_t, one for each job */
    int64_t stated_cluster; /* of the last ad */
} AdIntake;

/* The worker looks for a job's files in its Iwd, and people mean the folder that they are in, on the machines
 * that see it. */
static const Ad *with_folder(const AdIntake *intake, const Ad *job)
{
    AdBuilder *builder = ad_builder_new(job);
    const char *stated = ad_string(intake->evaluator, job, NAME("Iwd"), NULL);
    if (stated != NULL ? !g_path_is_absolute(stated) : ad_lookup(job, NAME("Iwd")) == NULL) {
        g_autofree char *folder = g_build_filename(intake->folder, stated, NULL);
        ad_builder_set_string(builder, NAME("Iwd"), folder);
    }
    if (intake->domain != NULL && ad_lookup(job, NAME("FileSystemDomain")) == NULL)
        ad_builder_set_string(builder, NAME("FileSystemDomain"), intake->domain);
    return ad_builder_end(builder);
}

/* Neighbours with the same ClusterId, or with none, become one cluster. */
static bool take_ad(const Ad *ad, size_t line, void *data, GError **error)
{
    AdIntake *intake = data;
    g_autoptr(ConstAd) job = ad;
    GArray *sizes = intake->submission->cluster_sizes;
    if (intake->submission->jobs->len == SUBMIT_MAX_JOBS)
        return macro_fail(error, CONFIG_ERROR_LIMIT, "one submit makes at most %d jobs", SUBMIT_MAX_JOBS);
    AdKinds kind = ad_kind_among(job, AD_JOB);
    if (kind == AD_SLOT)
        return macro_fail(error, CONFIG_ERROR_INVALID, "this is a machine's ad; see haggle advertise");
    if (kind != AD_JOB)
        return macro_fail(error, CONFIG_ERROR_INVALID, "this is no job: its MyType is \"%s\"",
                          ad_string(intake->evaluator, job, NAME("MyType"), ""));
    int64_t cluster = ad_integer(intake->evaluator, job, NAME("ClusterId"), 0);
    if (sizes->len == 0 || cluster != intake->stated_cluster)
        g_array_set_size(sizes, sizes->len + 1);
    intake->stated_cluster = cluster;
    g_array_index(sizes, uint32_t, sizes->len - 1)++;
    g_ptr_array_add(intake->submission->jobs, (void *)with_folder(intake, job));
    g_array_append_val(intake->lines, line);
    evaluator_reset(intake->evaluator);
    return true;
}

/* Once for each attribute, at the first ad. */
static void warn_of_unkept(const GPtrArray *jobs, const char *path, const GArray *lines, GPtrArray *warnings)
{
    for (const char *const *policy = POLICY_ATTRIBUTES; *policy != NULL; policy++) {
        const Name *name = name_permanent(*policy);
        g_autofree char *warning = NULL;
        for (guint i = 0; warning == NULL && i < jobs->len; i++)
            if ((warning = unkept_warning(ad_lookup(jobs->pdata[i], name), jobs->pdata[i])) != NULL)
                g_ptr_array_add(warnings, g_strdup_printf("%s:%zu: %s: %s", path,
                                                          g_array_index(lines, size_t, i), *policy, warning));
    }
}

/* `text` is NULL to read the file. */
static bool read_ads(Submission *submission, const char *path, const char *text, const SubmitOptions *options,
                     GPtrArray *warnings, GError **error)
{
    if (options->first_lines != NULL || options->last_lines != NULL)
        return usage_error(error, "%s holds ads, and submit commands apply only to a description", path);
    g_autofree char *domain = NULL;
    if (!config_get_string(options->config, "FILESYSTEM_DOMAIN", &domain, error))
        return false;
    g_autoptr(Evaluator) evaluator = evaluator_new(options->now);
    g_autoptr(GArray) lines = g_array_new(FALSE, FALSE, sizeof(size_t));
    AdIntake intake = {submission, evaluator, options->folder, domain, lines, 0};
    AdFile file = {.path = path, .text = text, .wanted = AD_JOB, .refuses_empty = true};
    if (!ad_file_read(&file, take_ad, &intake, error))
        return false;
    Unsupported refused;
    if (!options->allows_unsupported && !jobs_check_support(submission->jobs, 0, &refused))
        return macro_fail(error, CONFIG_ERROR_INVALID, "%s:%zu: %s: %s", path,
                          g_array_index(lines, size_t, refused.job), refused.attribute, refused.reason);
    jobs_warn_of_lacks(submission->jobs, false, warnings);
    warn_of_unkept(submission->jobs, path, lines, warnings);
    return true;
}

static void check_described(const GPtrArray *jobs, const char *path)
{
    g_autoptr(AdChecker) checker = ad_checker_new();
    for (guint i = 0; i < jobs->len; i++)
        ad_checker_add(checker, jobs->pdata[i], AD_JOB, path, 0);
    warn_of_wrong_types(checker);
}

bool submission_read(Submission *submission, const char *path, const SubmitOptions *options, GError **error)
{
    submission->jobs = ad_array_new();
    submission->cluster_sizes = g_array_new(FALSE, TRUE, sizeof(uint32_t));
    struct stat status;
    bool is_file = strcmp(path, "-") != 0 && stat(path, &status) == 0 && S_ISREG(status.st_mode);
    g_autofree char *text = NULL;
    bool is_large = is_file && status.st_size > MAX_DESCRIPTION_BYTES;
    if (!is_large)
        text = macro_load_file(path, is_file ? NULL : error);
    if (text == NULL && !is_file)
        return false;

    bool described = text != NULL && (options->queue != NULL || description_recognise(text));
    g_autoptr(GPtrArray) warnings = g_ptr_array_new_with_free_func(g_free);
    if (!(described ? description_read(path, text, options, submission->jobs, warnings, error)
                    : read_ads(submission, path, text, options, warnings, error))) {
        if (is_large && submission->jobs->len == 0)
            g_prefix_error(error, "a description is at most %d MiB, so this was read as ads: ",
                           MAX_DESCRIPTION_BYTES >> 20);
        return false;
    }
    if (submission->jobs->len == 0)
        return macro_fail(error, CONFIG_ERROR_INVALID, "%s: there are no jobs to submit", path);
    if (described) {
        g_array_append_vals(submission->cluster_sizes, &(uint32_t){submission->jobs->len}, 1);
        check_described(submission->jobs, path);
    }
    for (guint i = 0; i < warnings->len; i++)
        output_warning("warning: %s", (const char *)warnings->pdata[i]);
    return true;
}

void submission_note_origins(Submission *submission)
{
    g_autofree char *folder = NULL;
    g_autofree char *origin = NULL;
    for (guint i = 0; i < submission->jobs->len; i++) {
        g_autoptr(ConstAd) job = submission->jobs->pdata[i];
        const char *own = literal_text(job, NAME("Iwd"));
        if (g_strcmp0(own, folder) != 0) {
            g_free(folder);
            g_free(origin);
            folder = g_strdup(own);
            origin = folder_origin_describe(folder);
        }
        AdBuilder *builder = ad_builder_new(job);
        ad_builder_set_string(builder, NAME("IwdOrigin"), origin ?: "");
        submission->jobs->pdata[i] = (void *)ad_builder_end(builder);
    }
}

void submission_clear(Submission *submission)
{
    g_clear_pointer(&submission->jobs, g_ptr_array_unref);
    g_clear_pointer(&submission->cluster_sizes, g_array_unref);
}

bool submission_next(SubmissionIter *iter)
{
    const Submission *submission = iter->submission;
    if (iter->position == submission->jobs->len)
        return false;
    if (iter->position == 0) {
        iter->cluster = submission->first_cluster;
    } else if (++iter->proc == g_array_index(submission->cluster_sizes, uint32_t,
                                             iter->cluster - submission->first_cluster)) {
        iter->cluster++;
        iter->proc = 0;
    }
    iter->job = submission->jobs->pdata[iter->position++];
    return true;
}
