/* Data: `names` lists every attribute that any term can read. A peer is a submitter and a job's expressions
 * for those names, and `distinct` finds it by them. Where an expression reads further attributes, the values
 * do not settle the answer, so the peer also has an identity: the ad of its autocluster or running job.
 *
 * A peer never changes once made, so what is remembered of a pair of them holds for the whole cycle. Finding
 * a job's peer costs a look-up for each name. Listing a term's objects costs an evaluation for each peer, or,
 * with a guard, for each that has the guard's value.
 *
 * The pool keeps the peers from one cycle to the next, so that a long queue is not gone through each time.
 * They are made afresh once a new term reads another name, a peer's values have read the clock, or most of
 * them have no job any more. What a cycle has learnt of those that it met is forgotten as it ends. */
#include "negotiator/rules/peers.h"

#include "negotiator/match/runaway.h"
#include "negotiator/pool/clauses.h"
#include "negotiator/pool/running-jobs.h"
#include "negotiator/pool/tallies.h"
#include "negotiator/rules/peer-tree.h"

#include <string.h>

/* Every peer's values begin with the terms and their keys. */
enum {
    OWN_NAMES = 2 * AFFINITY_KINDS
};

enum {
    FEW_STEPS = 200
};

/* A job that is not idle, as it was last seen. */
typedef struct {
    const Ad *ad;
    JobPeer *like; /* the peer that it would be with no submitter; NULL if it has no AntiAffinity */
} OtherJob;

struct Peers {
    const GPtrArray *keys;
    bool *used_keys;     /* by key, then kind */
    GPtrArray *names;    /* that the terms read, on either side */
    bool reads_any_name; /* then no two running jobs, and no two autoclusters, are one peer */
    bool has_all_names;  /* they were collected in this cycle */
    bool is_outgrown;    /* a term reads names that the peers have no values for, so none may be tested */
    bool reads_clock;
    GPtrArray *all;
    GHashTable *distinct;
    PeerTree *idle;
    GArray *others; /* of OtherJob, by the places in pool_other_jobs() */
    JobPeer *probe;
    GHashTable *range_tests; /* by term; may hold NULL */
    bool *costly;            /* by name: some job's value took long to evaluate */
    GHashTable **by_value;   /* by name, made when needed: arrays of JobPeer by the hash of their value */

    /* For one cycle. */
    const RuleContext *context;
    GArray *repelling;
    GPtrArray *met;
    JobPeer **by_autocluster; /* the last one asked for */
    Runaways runaways;        /* a running job cannot be set aside */
};

const Name *term_name(AffinityKind kind)
{
    return kind == AFFINITY ? NAME("Affinity") : NAME("AntiAffinity");
}

const Name *term_key_name(AffinityKind kind)
{
    return kind == AFFINITY ? NAME("AffinityKey") : NAME("AntiAffinityKey");
}

const char *term_key(Evaluator *evaluator, const Ad *job, AffinityKind kind)
{
    if (job_attribute(job, term_key_name(kind)) == NULL)
        return "Machine";
    return ad_string(evaluator, job, term_key_name(kind), "not a string");
}

const GPtrArray *affinity_keys(const Policy *policy)
{
    return policy->rules[RULE_INDEX_affinity].data;
}

int affinity_key_index(const GPtrArray *keys, const char *key)
{
    for (guint i = 0; i < keys->len; i++)
        if (g_ascii_strcasecmp(((const Name *)keys->pdata[i])->text, key) == 0)
            return (int)i;
    return UNLISTED_KEY;
}

static int name_index(const GPtrArray *names, const Name *name)
{
    for (guint i = 0; i < names->len; i++)
        if (name_equal(names->pdata[i], name))
            return (int)i;
    return -1;
}

static void collect_names(Peers *peers, const Expr *expr)
{
    ExprKind kind = expr_kind(expr);
    if ((expr_traits(expr) & EXPR_READS_ANY_NAME) || kind == EXPR_SUBSCRIPT || kind == EXPR_AD)
        peers->reads_any_name = true;
    if ((kind == EXPR_REFERENCE || kind == EXPR_SELECT || kind == EXPR_ABSOLUTE) &&
        name_scope(expr_name(expr)) == SCOPE_NAME_NONE && name_index(peers->names, expr_name(expr)) < 0)
        g_ptr_array_add(peers->names, (void *)name_ref(expr_name(expr)));
    for (size_t i = 0; i < expr_child_count(expr); i++)
        collect_names(peers, expr_child(expr, i));
}

static void collect_term_names(Peers *peers, const Ad *job, AffinityKind kind)
{
    const Expr *term = job_attribute(job, term_name(kind));
    if (term == NULL)
        return;
    collect_names(peers, term);
    /* The job's other attributes may stand in for parts of the term. */
    for (guint i = OWN_NAMES; i < peers->names->len; i++) {
        const Expr *part = ad_lookup(job, peers->names->pdata[i]);
        if (part != NULL)
            collect_names(peers, part);
    }
}

static void note_term(Peers *peers, JobPeer *peer, AffinityKind kind)
{
    if (peer->is_noted[kind])
        return;
    peer->is_noted[kind] = true;
    if (peer->terms[kind].key != UNLISTED_KEY)
        peers->used_keys[peer->terms[kind].key * AFFINITY_KINDS + kind] = true;
    if (peers->has_all_names)
        return;
    bool read_any_name = peers->reads_any_name;
    collect_term_names(peers, peer->ad, kind);
    peers->is_outgrown |= peers->names->len > peer->value_count || peers->reads_any_name != read_any_name;
}

static uint32_t equality_hash(const Expr *expr)
{
    enum {
        OF_UNDEFINED = 1
    };
    if (expr != NULL && expr_kind(expr) != EXPR_LITERAL)
        return 0;
    Value value = expr != NULL ? expr_literal(expr) : VALUE_OF_UNDEFINED;
    double number = 0;
    if (value.type == VALUE_STRING)
        return text_hash_folded(value.string) << 1 | 1;
    if (value_to_number(value, &number))
        return g_double_hash(&(double){number + 0.0}) * 0x9E3779B1U | 1;
    return value.type == VALUE_UNDEFINED ? OF_UNDEFINED : 0;
}

/* Looks among the conjuncts for TARGET.name == a constant of this job's. */
static void find_guard(const Peers *peers, const Ad *job, const Expr *expr, AffinityTerm *term)
{
    expr = without_parentheses(expr);
    if (expr_kind(expr) != EXPR_BINARY)
        return;
    Operator op = expr_operator(expr);
    for (size_t side = 0; side < 2 && term->guard < 0; side++) {
        if (op == OP_AND)
            find_guard(peers, job, expr_child(expr, side), term);
        if (op != OP_EQUAL && op != OP_IS)
            continue;
        bool of_other = false;
        const Name *name = clause_attribute(expr_child(expr, side), job, &of_other);
        if (name == NULL || !of_other)
            continue;
        const Expr *constant = without_parentheses(expr_child(expr, 1 - side));
        const Name *own = clause_attribute(constant, job, &of_other);
        if (own != NULL && !of_other)
            constant = ad_lookup(job, own);
        term->guard_hash = equality_hash(constant);
        if (term->guard_hash != 0)
            term->guard = name_index(peers->names, name);
    }
}

static guint hash_peer(const void *peer)
{
    return ((const JobPeer *)peer)->hash;
}

static gboolean equal_peers(const void *left, const void *right)
{
    const JobPeer *a = left, *b = right;
    if (a->submitter != b->submitter || a->identity != b->identity)
        return FALSE;
    for (uint32_t i = 0; i < a->value_count; i++)
        if (!expr_equal_or_both_absent(a->values[i].expr, b->values[i].expr))
            return FALSE;
    return TRUE;
}

static size_t peer_size(size_t value_count)
{
    return sizeof(JobPeer) + value_count * sizeof(struct PeerValue);
}

static Range attribute_range(Peers *peers, const JobPeer *peer, uint32_t name)
{
    Evaluator *evaluator = peers->context->evaluator;
    const Expr *expr = peer->values[name].expr;
    if (expr == NULL || expr_kind(expr) == EXPR_LITERAL)
        return expr != NULL ? range_of(expr_literal(expr)) : NO_VALUES;
    if (name < OWN_NAMES || peers->costly[name])
        return ANY_VALUE;
    Value value;
    ExprTraits reads = 0;
    bool is_own = evaluate_alone_noting(evaluator, expr, peer->ad, &value, &reads);
    peers->reads_clock |= (reads & EXPR_READS_CLOCK) != 0;
    peers->costly[name] = evaluator_steps(evaluator) > FEW_STEPS;
    return is_own && !peers->costly[name] ? range_of(value) : ANY_VALUE;
}

static const RangeTest *range_test_for(Peers *peers, const Ad *job, const Expr *term)
{
    void *test = NULL;
    if (!g_hash_table_lookup_extended(peers->range_tests, term, NULL, &test))
        g_hash_table_insert(peers->range_tests, (void *)term,
                            test = range_test_new(term, peers->names, ANY_VALUE));
    return test != NULL && range_test_suits(test, job) ? test : NULL;
}

static void file_by_value(GHashTable *table, JobPeer *peer, uint32_t name)
{
    void *key = GUINT_TO_POINTER(peer->values[name].hash);
    GPtrArray *alike = g_hash_table_lookup(table, key);
    if (alike == NULL)
        g_hash_table_insert(table, key, alike = g_ptr_array_new());
    g_ptr_array_add(alike, peer);
}

static int key_of(Peers *peers, const Ad *job, AffinityKind kind)
{
    Evaluator *evaluator = peers->context->evaluator;
    evaluator_take_reads(evaluator);
    int key = affinity_key_index(peers->keys, term_key(evaluator, job, kind));
    peers->reads_clock |= evaluator_take_reads(evaluator) != 0;
    return key;
}

static JobPeer *add_peer(Peers *peers, const Ad *job)
{
    JobPeer *peer = g_memdup2(peers->probe, peer_size(peers->probe->value_count));
    peer->ad = ad_ref(job);
    peer->least = NO_JOBS;
    peer->ranges = g_new(Range, peer->value_count);
    for (uint32_t i = 0; i < peer->value_count; i++) {
        peer->values[i].hash = equality_hash(peer->values[i].expr);
        peer->ranges[i] = attribute_range(peers, peer, i);
        if (peers->by_value[i] != NULL)
            file_by_value(peers->by_value[i], peer, i);
    }
    for (AffinityKind kind = 0; kind < AFFINITY_KINDS; kind++) {
        AffinityTerm *term = &peer->terms[kind];
        *term = (AffinityTerm){.expr = job_attribute(job, term_name(kind)), .key = UNLISTED_KEY, .guard = -1};
        if (term->expr == NULL)
            continue;
        term->key = key_of(peers, job, kind);
        find_guard(peers, job, term->expr, term);
        term->ranges = range_test_for(peers, job, term->expr);
    }
    g_ptr_array_add(peers->all, peer);
    g_hash_table_add(peers->distinct, peer);
    return peer;
}

/* The ad stands for the jobs that are known to be alike whatever a term reads of them. */
static JobPeer *find_peer(Peers *peers, const Ad *job, const Submitter *submitter)
{
    JobPeer *probe = peers->probe;
    bool is_opaque = peers->reads_any_name;
    uint64_t hash = (uintptr_t)submitter;
    for (uint32_t i = 0; i < probe->value_count; i++) {
        const Expr *value = probe->values[i].expr = ad_lookup(job, peers->names->pdata[i]);
        if (value == NULL)
            continue;
        is_opaque |= i >= AFFINITY_KINDS && (expr_traits(value) & (EXPR_READS_NAMES | EXPR_READS_ANY_NAME));
        hash = hash * 31 + expr_hash(value);
    }
    probe->submitter = submitter;
    probe->identity = is_opaque ? job : NULL;
    probe->hash = (uint32_t)(hash + (uintptr_t)probe->identity);
    JobPeer *peer = g_hash_table_lookup(peers->distinct, probe);
    return peer != NULL ? peer : add_peer(peers, job);
}

static JobPeer *find_idle(Peers *peers, const Job *job)
{
    JobPeer **last = &peers->by_autocluster[job->autocluster->index];
    if (*last == NULL || (*last)->submitter != job->submitter)
        *last = find_peer(peers, job->autocluster->ad, job->submitter);
    return *last;
}

static JobPeer *meet(Peers *peers, JobPeer *peer)
{
    if (!peer->now.is_met)
        g_ptr_array_add(peers->met, peer);
    peer->now.is_met = true;
    return peer;
}

JobPeer *peer_of_idle(Peers *peers, const Job *job)
{
    return meet(peers, find_idle(peers, job));
}

JobPeer *peer_of_running(Peers *peers, const Ad *job, const Submitter *submitter)
{
    return meet(peers, find_peer(peers, job, submitter));
}

static void peer_forget(void *data)
{
    PeerInCycle *now = &((JobPeer *)data)->now;
    g_clear_pointer(&now->homes, g_ptr_array_unref);
    for (AffinityKind kind = 0; kind < AFFINITY_KINDS; kind++)
        g_clear_pointer(&now->objects[kind], g_ptr_array_unref);
    *now = (PeerInCycle){0};
}

static void peer_free(void *data)
{
    JobPeer *peer = data;
    ad_unref(peer->ad);
    g_free(peer->ranges);
    g_free(peer);
}

static void other_job_clear(void *other)
{
    ad_unref(((OtherJob *)other)->ad);
}

static void end_cycle(void *data)
{
    Peers *peers = data;
    g_ptr_array_set_size(peers->met, 0);
    g_array_set_size(peers->repelling, 0);
    g_clear_pointer(&peers->by_autocluster, g_free);
    runaways_clear(&peers->runaways);
    peers->runaways = (Runaways){0};
    peers->has_all_names = false;
}

static void peers_free(void *data)
{
    Peers *peers = data;
    end_cycle(peers);
    for (uint32_t i = 0; i < peers->probe->value_count; i++)
        g_clear_pointer(&peers->by_value[i], g_hash_table_unref);
    peer_tree_free(peers->idle);
    g_array_unref(peers->others);
    g_hash_table_unref(peers->distinct);
    g_hash_table_unref(peers->range_tests);
    g_array_unref(peers->repelling);
    g_ptr_array_unref(peers->met);
    g_ptr_array_unref(peers->all);
    g_ptr_array_unref(peers->names);
    g_free(peers->by_value);
    g_free(peers->costly);
    g_free(peers->used_keys);
    g_free(peers->probe);
    g_free(peers);
}

static bool any_other_job_repels(const Pool *pool)
{
    return ad_index_count(pool_other_job_index(pool), term_name(ANTI_AFFINITY)) > 0;
}

static void collect_all_names(Peers *peers, const Pool *pool)
{
    for (AffinityKind kind = 0; kind < AFFINITY_KINDS; kind++)
        g_ptr_array_add(peers->names, (void *)name_ref(term_name(kind)));
    for (AffinityKind kind = 0; kind < AFFINITY_KINDS; kind++)
        g_ptr_array_add(peers->names, (void *)name_ref(term_key_name(kind)));
    const GPtrArray *autoclusters = pool_autoclusters(pool), *others = pool_other_jobs(pool);
    for (guint i = 0; i < autoclusters->len; i++)
        for (AffinityKind kind = 0; kind < AFFINITY_KINDS; kind++)
            collect_term_names(peers, ((const Autocluster *)autoclusters->pdata[i])->ad, kind);
    bool any_repels = any_other_job_repels(pool);
    for (guint i = 0; any_repels && i < others->len; i++)
        collect_term_names(peers, ((const Job *)others->pdata[i])->ad, ANTI_AFFINITY);
    peers->has_all_names = true;
}

static Peers *peers_new(const Pool *pool, const GPtrArray *keys)
{
    Peers *peers = g_new(Peers, 1);
    *peers = (Peers){
        .keys = keys,
        .used_keys = g_new0(bool, (size_t)keys->len *AFFINITY_KINDS),
        .names = g_ptr_array_new_with_free_func((GDestroyNotify)name_unref),
        .all = g_ptr_array_new_with_free_func(peer_free),
        .distinct = g_hash_table_new(hash_peer, equal_peers),
        .idle = peer_tree_new(),
        .others = g_array_new(FALSE, TRUE, sizeof(OtherJob)),
        .range_tests =
            g_hash_table_new_full(expr_table_hash, expr_table_equal, NULL, (GDestroyNotify)range_test_free),
        .repelling = g_array_new(FALSE, FALSE, sizeof(RunningPeer)),
        .met = g_ptr_array_new_with_free_func(peer_forget),
    };
    g_array_set_clear_func(peers->others, other_job_clear);
    collect_all_names(peers, pool);
    peers->by_value = g_new0(GHashTable *, peers->names->len);
    peers->costly = g_new0(bool, peers->names->len);
    peers->probe = g_malloc0(peer_size(peers->names->len));
    peers->probe->value_count = peers->names->len;
    return peers;
}

static JobPeer *note_idle(Peers *peers, const Job *job)
{
    JobPeer *peer = find_idle(peers, job);
    for (AffinityKind kind = 0; kind < AFFINITY_KINDS; kind++)
        note_term(peers, peer, kind);
    return peer;
}

static const GPtrArray *peers_with_value(Peers *peers, int name, uint32_t hash)
{
    g_assert((uint32_t)name < peers->probe->value_count);
    if (peers->by_value[name] == NULL) {
        peers->by_value[name] = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
        for (guint i = 0; i < peers->all->len; i++)
            file_by_value(peers->by_value[name], peers->all->pdata[i], name);
    }
    return g_hash_table_lookup(peers->by_value[name], GUINT_TO_POINTER(hash));
}

static bool any_is_idle(const GPtrArray *candidates)
{
    for (guint i = 0; candidates != NULL && i < candidates->len; i++)
        if (((const JobPeer *)candidates->pdata[i])->runs != NULL)
            return true;
    return false;
}

/* False only if its AntiAffinity is true of no idle job. */
static bool may_repel_idle(Peers *peers, JobPeer *peer)
{
    const AffinityTerm *term = &peer->terms[ANTI_AFFINITY];
    if (!peer->now.is_met)
        peer->now.spares_idle = term->guard >= 0 &&
                                !any_is_idle(peers_with_value(peers, term->guard, term->guard_hash)) &&
                                !any_is_idle(peers_with_value(peers, term->guard, 0));
    return !meet(peers, peer)->now.spares_idle;
}

static void note_other(Peers *peers, const Job *job, OtherJob *seen)
{
    if (seen->ad != job->ad) {
        other_job_clear(seen);
        bool repels = job_attribute(job->ad, term_name(ANTI_AFFINITY)) != NULL;
        *seen = (OtherJob){ad_ref(job->ad), repels ? find_peer(peers, job->ad, NULL) : NULL};
        if (repels)
            note_term(peers, seen->like, ANTI_AFFINITY);
    }
    if (seen->like == NULL || peers->is_outgrown || !may_repel_idle(peers, seen->like))
        return;
    const RuleContext *context = peers->context;
    const RunningJob running = {job_slot(context->pool, context->evaluator, job), job};
    const Submitter *submitter =
        running.slot != NULL ? running_job_submitter(context->pool, context->evaluator, &running) : NULL;
    if (submitter != NULL)
        g_array_append_vals(peers->repelling,
                            &(RunningPeer){peer_of_running(peers, job->ad, submitter), running.slot}, 1);
}

/* Returns whether they are still fit for use. */
static bool begin_cycle(Peers *peers, const RuleContext *context)
{
    const Pool *pool = context->pool;
    peers->context = context;
    peers->by_autocluster = g_new0(JobPeer *, pool_autocluster_limit(pool));
    peer_tree_update(peers->idle, context, note_idle, peers);
    g_array_set_size(peers->others, any_other_job_repels(pool) ? pool_other_jobs(pool)->len : 0);
    for (guint i = 0; i < peers->others->len; i++)
        note_other(peers, pool_other_jobs(pool)->pdata[i], &g_array_index(peers->others, OtherJob, i));
    size_t most_with_jobs =
        peer_tree_idle_count(peers->idle) + (size_t)2 * pool_other_jobs(pool)->len + pool_slots(pool)->len;
    return !peers->is_outgrown && MAX(peers->all->len, peer_tree_arrivals(peers->idle)) <= 2 * most_with_jobs;
}

static uint32_t has_term(const Autocluster *autocluster)
{
    return ad_lookup(autocluster->ad, term_name(AFFINITY)) != NULL ||
           ad_lookup(autocluster->ad, term_name(ANTI_AFFINITY)) != NULL;
}

static bool terms_matter(const Pool *pool)
{
    return (any_layout_has(term_name(AFFINITY)) || any_layout_has(term_name(ANTI_AFFINITY))) &&
           pool_autoclusters(pool)->len > 0 &&
           (any_other_job_repels(pool) || pool_any_autocluster(pool, has_term));
}

Peers *peers_for_cycle(const RuleContext *context, const GPtrArray *keys)
{
    Pool *pool = context->pool;
    if (!terms_matter(pool)) {
        pool_keep(pool, KEPT_PEERS, NULL, NULL);
        return NULL;
    }
    Peers *peers = pool_kept(pool, KEPT_PEERS);
    if (peers == NULL || peers->reads_clock || !rules_may_keep(context) || !begin_cycle(peers, context)) {
        peers = pool_keep(pool, KEPT_PEERS, peers_new(pool, keys), peers_free);
        begin_cycle(peers, context);
    }
    return context_own(context, peers, end_cycle);
}

bool peers_use_key(const Peers *peers, AffinityKind kind, int key)
{
    return peers->used_keys[key * AFFINITY_KINDS + kind];
}

size_t peers_count(const Peers *peers)
{
    return peers->all->len;
}

const GArray *peers_repelling(const Peers *peers)
{
    return peers->repelling;
}

bool peers_any_idle(Peers *peers, const JobPeer *subject, Size room, PeerTest test, void *data)
{
    return peer_tree_any(peers->idle, subject, room, test, data);
}

/* A search asks about one peer many times in a row, as subject and as object, so each of the others
 * remembers its last answer. */
bool peer_evaluate(Peers *peers, JobPeer *subject, AffinityKind kind, JobPeer *object)
{
    PeerInCycle *of_subject = &meet(peers, subject)->now, *of_object = &meet(peers, object)->now;
    if (of_object->as_object[kind].other == subject)
        return of_object->as_object[kind].answer;
    if (of_subject->as_subject[kind].other == object)
        return of_subject->as_subject[kind].answer;
    Evaluator *evaluator = peers->context->evaluator;
    Scope my = {.ad = subject->ad}, target = {.ad = object->ad};
    evaluator_reset(evaluator);
    evaluator_seed(evaluator, 0);
    const Expr *term = subject->terms[kind].expr;
    bool answer =
        value_is_true(runaways_evaluate(&peers->runaways, expr_hash(term), evaluator, term, &my, &target));
    of_object->as_object[kind].other = subject;
    of_subject->as_subject[kind].other = object;
    return of_object->as_object[kind].answer = of_subject->as_subject[kind].answer = answer;
}

static void add_objects(Peers *peers, JobPeer *subject, AffinityKind kind, const GPtrArray *candidates)
{
    for (guint i = 0; candidates != NULL && i < candidates->len; i++) {
        JobPeer *object = candidates->pdata[i];
        if (kind == ANTI_AFFINITY && (object->runs == NULL || object->submitter == subject->submitter))
            continue;
        if (peer_selects(peers, subject, kind, object))
            g_ptr_array_add(subject->now.objects[kind], object);
    }
}

const GPtrArray *peer_objects(Peers *peers, JobPeer *subject, AffinityKind kind)
{
    if (subject->now.objects[kind] != NULL)
        return subject->now.objects[kind];
    subject->now.objects[kind] = g_ptr_array_new();
    const AffinityTerm *term = &subject->terms[kind];
    if (term->guard < 0) {
        add_objects(peers, subject, kind, peers->all);
    } else {
        add_objects(peers, subject, kind, peers_with_value(peers, term->guard, term->guard_hash));
        add_objects(peers, subject, kind, peers_with_value(peers, term->guard, 0));
    }
    return subject->now.objects[kind];
}
