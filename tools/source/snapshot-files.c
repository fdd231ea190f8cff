#include "tools/source/snapshot-files.h"

#include "classad/eval.h"
#include "negotiator/ads/defaults.h"
#include "negotiator/ads/job-ids.h"
#include "negotiator/pool/resources.h"
#include "tools/output/output.h"
#include "tools/source/ad-file.h"

#include <inttypes.h>
#include <string.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

G_STATIC_ASSERT((int)SNAPSHOT_SLOTS == AD_SLOT && (int)SNAPSHOT_JOBS == AD_JOB &&
                (int)SNAPSHOT_ACCOUNTS == AD_ACCOUNT);

/* What no two slots, or no two jobs, may share: a slot's name, or a job's schedd and id. */
typedef struct {
    const char *text;
    uint32_t length;
    uint32_t place; /* in the snapshot's array */
    int64_t cluster, proc;
    const char *path;
    size_t line;
} Identity;

typedef struct {
    Snapshot *snapshot;
    SnapshotParts flags;
    Defaults *defaults;
    AdChecker *checker;
    Evaluator *evaluator; /* never reset, as identities borrow from it */
    GArray *slot_identities, *job_identities;
    GArray *unlisted; /* the places of slots that gave no MachineResources */
    bool jobs_ascend; /* so that none repeats */

    const char *path;
    SnapshotParts wanted, found;
    GPtrArray *others; /* the ads passed over, as long as none is found */
} SnapshotLoader;

static bool complete_slot(SnapshotLoader *loader, const Ad **ad, Identity identity, GError **error)
{
    if (defaults_must_list_resources(loader->defaults, *ad))
        g_array_append_val(loader->unlisted, identity.place);
    if (!defaults_complete_slot(loader->defaults, ad, error))
        return false;
    identity.text = ad_string(loader->evaluator, *ad, NAME("Name"), "");
    identity.length = strlen(identity.text);
    identity.cluster = identity.proc = -1;
    g_array_append_val(loader->slot_identities, identity);
    return true;
}

static bool complete_job(SnapshotLoader *loader, const Ad **ad, Identity identity, GError **error)
{
    if (!defaults_complete_job(loader->defaults, ad, error))
        return false;
    identity.text = ad_string(loader->evaluator, *ad, NAME("GlobalJobId"), "");
    identity.length = strcspn(identity.text, "#");
    identity.cluster = ad_integer(loader->evaluator, *ad, NAME("ClusterId"), -1);
    identity.proc = ad_integer(loader->evaluator, *ad, NAME("ProcId"), -1);
    if (identity.cluster < 0 || identity.proc < 0)
        return true;
    GArray *identities = loader->job_identities;
    if (identities->len > 0) {
        const Identity *last = &g_array_index(identities, Identity, identities->len - 1);
        loader->jobs_ascend &= last->cluster < identity.cluster ||
                               (last->cluster == identity.cluster && last->proc < identity.proc);
    }
    g_array_append_val(identities, identity);
    return true;
}

static GPtrArray *array_of(const Snapshot *snapshot, SnapshotParts part)
{
    return part == SNAPSHOT_SLOTS  ? snapshot->slots
           : part == SNAPSHOT_JOBS ? snapshot->jobs
                                   : snapshot->accounts;
}

static bool take_ad(const Ad *taken, size_t line, void *data, GError **error)
{
    SnapshotLoader *loader = data;
    g_autoptr(ConstAd) ad = taken;
    SnapshotParts part = loader->flags & SNAPSHOT_ANY_TYPE
                             ? loader->wanted
                             : ad_kind_among(ad, (AdKinds)loader->wanted) & loader->wanted;
    if (part == 0) {
        if (loader->found == 0)
            g_ptr_array_add(loader->others, (gpointer)g_steal_pointer(&ad));
        return true;
    }
    loader->found |= part;
    GPtrArray *ads = array_of(loader->snapshot, part);
    Identity identity = {.place = ads->len, .path = loader->path, .line = line};
    if (part != SNAPSHOT_ACCOUNTS && !(loader->flags & SNAPSHOT_AS_WRITTEN) &&
        !(part == SNAPSHOT_SLOTS ? complete_slot : complete_job)(loader, &ad, identity, error))
        return false;
    g_ptr_array_add(ads, (gpointer)g_steal_pointer(&ad));
    return true;
}

/* A file with ads of other types alone is most likely the wrong file, but may still be shown. */
static bool read_file(SnapshotLoader *loader, GError **error)
{
    bool is_shown = loader->flags & SNAPSHOT_AS_WRITTEN;
    AdFile file = {.path = loader->path,
                   .wanted = (AdKinds)loader->wanted,
                   .stand_ins = loader->flags & SNAPSHOT_ANY_TYPE ? ~0U : 0,
                   .jobs = loader->flags & SNAPSHOT_SLOTS ? JOBS_IN_QUEUE : JOBS_OF_ANY_STATUS,
                   .refuses_others = !is_shown && loader->wanted != SNAPSHOT_ACCOUNTS,
                   .checker = loader->checker};
    if (!ad_file_read(&file, take_ad, loader, error))
        return false;
    for (guint i = 0; is_shown && loader->found == 0 && i < loader->others->len; i++)
        g_ptr_array_add(array_of(loader->snapshot, loader->wanted),
                        (gpointer)ad_ref(loader->others->pdata[i]));
    return true;
}

static SnapshotParts if_listed(char **paths, const char *path, SnapshotParts part)
{
    return paths != NULL && g_strv_contains((const char *const *)paths, path) ? part : 0;
}

static bool read_files(SnapshotLoader *loader, const SnapshotFiles *files, GError **error)
{
    g_autoptr(GHashTable) seen = g_hash_table_new(g_str_hash, g_str_equal);
    char **lists[] = {files->accounts, files->slots, files->jobs};
    for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
        for (char **path = lists[i]; path != NULL && *path != NULL; path++) {
            loader->path = *path;
            loader->found = 0;
            loader->wanted = loader->flags & (if_listed(files->slots, *path, SNAPSHOT_SLOTS) |
                                              if_listed(files->jobs, *path, SNAPSHOT_JOBS) |
                                              if_listed(files->accounts, *path, SNAPSHOT_ACCOUNTS));
            g_ptr_array_set_size(loader->others, 0);
            if (loader->wanted != 0 && g_hash_table_add(seen, *path) && !read_file(loader, error))
                return false;
        }
    }
    return true;
}

static guint identity_hash(gconstpointer key)
{
    const Identity *identity = key;
    uint64_t id = (uint64_t)identity->cluster << 32 ^ (uint64_t)identity->proc;
    return (guint)XXH3_64bits_withSeed(identity->text, identity->length, id);
}

static gboolean identity_equal(gconstpointer first, gconstpointer second)
{
    const Identity *a = first, *b = second;
    return a->cluster == b->cluster && a->proc == b->proc && a->length == b->length &&
           memcmp(a->text, b->text, a->length) == 0;
}

static void warn_of_repeats(const Identity *earlier, const Identity *later, guint count)
{
    g_autofree char *subject = later->cluster < 0
                                   ? g_strconcat("slot ", later->text, NULL)
                                   : g_strdup_printf("job %" PRId64 ".%" PRId64, later->cluster, later->proc);
    g_autofree char *more =
        count > 1 ? g_strdup_printf(" (%u ads are replaced in all)", count) : g_strdup("");
    output_warning("%s:%zu: %s replaces the one at %s:%zu%s", later->path, later->line, subject,
                   earlier->path, earlier->line, more);
}

/* The last ad of an identity stays, as in a collector. */
static void drop_repeats(GPtrArray *ads, const GArray *identities)
{
    g_autoptr(GHashTable) kept = g_hash_table_new(identity_hash, identity_equal);
    g_autoptr(GPtrArray) dropped = ad_array_new();
    const Identity *example = NULL;
    for (guint i = identities->len; i-- > 0;) {
        Identity *identity = &g_array_index(identities, Identity, i);
        if (!g_hash_table_add(kept, identity)) {
            example = identity;
            g_ptr_array_add(dropped, g_steal_pointer(&ads->pdata[identity->place]));
        }
    }
    if (example == NULL)
        return;
    const Identity *later = example + 1;
    while (!identity_equal(example, later))
        later++;
    warn_of_repeats(example, later, dropped->len);
    guint count = 0;
    for (guint i = 0; i < ads->len; i++) {
        gpointer ad = g_steal_pointer(&ads->pdata[i]);
        if (ad != NULL)
            ads->pdata[count++] = ad;
    }
    g_ptr_array_set_size(ads, (int)count);
}

static bool lists_too_many_resources(Evaluator *evaluator, const Ad *slot)
{
    g_autoptr(ConstResourceList) list = resource_list_of_slot(evaluator, slot);
    return list->count > MAX_SLOT_RESOURCES &&
           ad_number(evaluator, slot, NAME("PartitionableSlot"), false) != 0;
}

static void warn_of_uncuttable(Evaluator *evaluator, const GPtrArray *slots, const GArray *identities)
{
    for (guint i = 0; i < identities->len; i++) {
        const Identity *slot = &g_array_index(identities, Identity, i);
        if (lists_too_many_resources(evaluator, slots->pdata[slot->place])) {
            output_warning("%s:%zu: slot %s, like any with more than %d MachineResources, matches nothing",
                           slot->path, slot->line, slot->text, MAX_SLOT_RESOURCES);
            return;
        }
    }
}

bool snapshot_load_files(Snapshot *snapshot, SnapshotParts parts, const SnapshotFiles *files, GError **error)
{
    g_autoptr(Defaults) defaults = defaults_new(snapshot->config, error);
    if (defaults == NULL)
        return false;
    g_autoptr(Evaluator) evaluator =
        evaluator_new_with_maps(snapshot->now, config_user_maps(snapshot->config));
    g_autoptr(GArray) slots = g_array_new(FALSE, FALSE, sizeof(Identity));
    g_autoptr(GArray) jobs = g_array_new(FALSE, FALSE, sizeof(Identity));
    g_autoptr(GPtrArray) others = ad_array_new();
    g_autoptr(GArray) unlisted = g_array_new(FALSE, FALSE, sizeof(uint32_t));
    g_autoptr(AdChecker) checker = ad_checker_new();
    SnapshotLoader loader = {
        snapshot,        parts, defaults, checker, evaluator, slots, jobs, unlisted, .jobs_ascend = true,
        .others = others};
    if (!read_files(&loader, files, error))
        return false;
    ad_checker_compare(checker, snapshot->slots, snapshot->jobs);
    warn_of_wrong_types(checker);
    if (parts & SNAPSHOT_AS_WRITTEN)
        return true;
    defaults_list_requested(defaults, snapshot->slots, unlisted, snapshot->jobs);
    warn_of_uncuttable(evaluator, snapshot->slots, slots);
    drop_repeats(snapshot->slots, slots);
    if (!loader.jobs_ascend)
        drop_repeats(snapshot->jobs, jobs);
    jobs_supply_hosts(snapshot->jobs, snapshot->slots);
    jobs_supply_ids(snapshot->jobs);
    return true;
}
