/* The note is among the counters. Its Request is an Act message, and its Jobs are, for each job, what its
 * ClusterId and ProcId add to those of the job before, as 64-bit little-endian numbers, compressed with zlib.
 * Both are in base 64. */
#include "server/action-note.h"

#include "collector/rpc/ad-list.h"

#define NOTE_KEY "unfinished action"
#define NEXT_CLUSTER_COUNTER "next cluster of the action"
#define NEXT_PROC_COUNTER "next proc of the action"

enum {
    /* The note has to stay far below the longest expression that can be read back. */
    MAX_CONSTRAINT_BYTES = 4 << 20
};

/* Takes over the converter. */
static GBytes *convert(void *converter, const void *bytes, size_t length, GError **error)
{
    g_autoptr(GOutputStream) memory = g_memory_output_stream_new_resizable();
    g_autoptr(GOutputStream) stream = g_converter_output_stream_new(memory, converter);
    g_object_unref(converter);
    if (!g_output_stream_write_all(stream, bytes, length, NULL, NULL, error) ||
        !g_output_stream_close(stream, NULL, error))
        return NULL;
    return g_memory_output_stream_steal_as_bytes(G_MEMORY_OUTPUT_STREAM(memory));
}

static char *ids_text(const GPtrArray *jobs)
{
    g_autofree JobId *gaps = g_new(JobId, jobs->len);
    JobId last = {0};
    for (guint i = 0; i < jobs->len; i++) {
        JobId id = job_id(jobs->pdata[i]);
        gaps[i] = (JobId){GINT64_TO_LE(id.cluster - last.cluster), GINT64_TO_LE(id.proc - last.proc)};
        last = id;
    }
    g_autoptr(GBytes) packed = convert(g_zlib_compressor_new(G_ZLIB_COMPRESSOR_FORMAT_ZLIB, 1), gaps,
                                       jobs->len * sizeof *gaps, NULL);
    return g_base64_encode(g_bytes_get_data(packed, NULL), g_bytes_get_size(packed));
}

static char *request_text(const Haggle__Act *request, const Ad *edits, char *constraint)
{
    g_autoptr(Haggle__AdList) list = edits != NULL ? ad_list_pack(&edits, 1) : NULL;
    Haggle__Selection selection = HAGGLE__SELECTION__INIT;
    selection.constraint = constraint;
    Haggle__Act kept = HAGGLE__ACT__INIT;
    kept.selection = &selection;
    kept.action = request->action;
    kept.reason = request->reason;
    kept.amount = request->amount;
    kept.edits = list;
    g_autofree uint8_t *bytes = g_malloc(haggle__act__get_packed_size(&kept));
    return g_base64_encode(bytes, haggle__act__pack(&kept, bytes));
}

const Ad *action_note_new(const Act *act, const GPtrArray *jobs, GError **error)
{
    char *constraint = act->request->selection != NULL ? act->request->selection->constraint : "";
    if (strlen(constraint) > MAX_CONSTRAINT_BYTES) {
        (void)REFUSE(error, LIMIT, "the constraint of a change to so many jobs may have at most %d bytes",
                     MAX_CONSTRAINT_BYTES);
        return NULL;
    }
    g_autofree char *request = request_text(act->request, act->edits, constraint);
    g_autofree char *ids = ids_text(jobs);
    AdBuilder *note = ad_builder_new(NULL);
    ad_builder_set_string(note, NAME("User"), act->session->user);
    ad_builder_set(note, NAME("IsAdministrator"), value_boolean(act->session->is_administrator));
    ad_builder_set(note, NAME("Asked"), value_integer(act->asked));
    ad_builder_set_string(note, NAME("Request"), request);
    ad_builder_set_string(note, NAME("Jobs"), ids);
    return ad_builder_end(note);
}

void action_note_put(Store *store, const Ad *note)
{
    store_put(store, STORE_COUNTERS, NOTE_KEY, note);
}

void action_note_advance(Store *store, JobId next)
{
    store_set_counter(store, NEXT_CLUSTER_COUNTER, next.cluster);
    store_set_counter(store, NEXT_PROC_COUNTER, next.proc);
}

void action_note_remove(Store *store)
{
    store_put(store, STORE_COUNTERS, NOTE_KEY, NULL);
    store_put(store, STORE_COUNTERS, NEXT_CLUSTER_COUNTER, NULL);
    store_put(store, STORE_COUNTERS, NEXT_PROC_COUNTER, NULL);
}

static GPtrArray *remaining_jobs(const Store *store, GBytes *ids)
{
    size_t length = 0;
    const JobId *gaps = g_bytes_get_data(ids, &length);
    JobId id = {0},
          next = {store_counter(store, NEXT_CLUSTER_COUNTER), store_counter(store, NEXT_PROC_COUNTER)};
    GPtrArray *jobs = ad_array_new();
    for (size_t i = 0; i < length / sizeof *gaps; i++) {
        id = (JobId){id.cluster + GINT64_FROM_LE(gaps[i].cluster), id.proc + GINT64_FROM_LE(gaps[i].proc)};
        const Ad *job =
            job_id_compare(&id, &next) >= 0 ? store_get(store, STORE_JOBS, job_key(id).text) : NULL;
        if (job != NULL)
            g_ptr_array_add(jobs, (void *)ad_ref(job));
    }
    return jobs;
}

bool action_note_read(const Store *store, UnfinishedAction *action, GError **error)
{
    const Ad *note = store_get(store, STORE_COUNTERS, NOTE_KEY);
    if (note == NULL)
        return true;
    size_t length = 0;
    g_autofree uint8_t *packed = g_base64_decode(literal_text(note, NAME("Jobs")), &length);
    g_autoptr(GBytes) ids =
        convert(g_zlib_decompressor_new(G_ZLIB_COMPRESSOR_FORMAT_ZLIB), packed, length, NULL);
    g_autofree uint8_t *request = g_base64_decode(literal_text(note, NAME("Request")), &length);
    action->request = haggle__act__unpack(NULL, length, request);
    if (ids == NULL || action->request == NULL)
        return REFUSE(error, STORAGE, "the state's note of an " NOTE_KEY " is damaged");
    action->asked = literal_integer(note, NAME("Asked"));
    action->user = g_strdup(literal_text(note, NAME("User")));
    action->is_administrator = literal_integer(note, NAME("IsAdministrator"));
    action->jobs = remaining_jobs(store, ids);
    return true;
}

void unfinished_action_clear(UnfinishedAction *action)
{
    haggle__act__free_unpacked(action->request, NULL);
    g_free(action->user);
    g_clear_pointer(&action->jobs, g_ptr_array_unref);
}
