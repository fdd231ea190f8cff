/* Data: `names` lists every attribute that any term can read. A peer is a submitter and a job's expressions
 * for those names, and `distinct` finds it by them. Where an expression reads further attributes, the values
 * do not settle the answer, so the peer also has an identity: its autocluster, or its running job.
 *
 * A peer never changes once made, so what is remembered of a pair of them holds for the whole cycle. Finding
 * a job's peer costs a look-up for each name. Listing a term's objects costs an evaluation for each peer, or,
 * with a guard, for each that has the guard's value. */
#include "negotiator/rules/peers.h"

#include "negotiator/match/runaway.h"
#include "negotiator/pool/clauses.h"
#include "negotiator/rules/support.h"

#include <string.h>

/* Every peer's values begin with the terms and their keys. */
enum {
    OWN_NAMES = 2 * AFFINITY_KINDS
};

enum {
    FEW_STEPS = 200
};

struct Peers {
    const RuleContext *context;
    const GPtrArray *keys;
    bool *used_keys;     /* by key, then kind */
    GPtrArray *names;    /* that the terms read, on either side; borrowed */
    bool reads_any_name; /* then no two running jobs, and no two autoclusters, are one peer */
    GPtrArray *repelling;
    GPtrArray *all;
    GHashTable *distinct;
    JobPeer **by_autocluster; /* the last one asked for */
    JobPeer *probe;
    GHashTable *range_tests; /* by term; may hold NULL */
    bool *costly;            /* by name: some job's value took long to evaluate */
    Runaways runaways;       /* a running job cannot be set aside */
    GHashTable **by_value;   /* by name, made when needed: arrays of JobPeer by the hash of their value */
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
        g_ptr_array_add(peers->names, (void *)expr_name(expr));
    for (size_t i = 0; i < expr_child_count(expr); i++)
        collect_names(peers, expr_child(expr, i));
}

static bool note_term(Peers *peers, const Ad *job, AffinityKind kind)
{
    const Expr *term = job_attribute(job, term_name(kind));
    if (term == NULL)
        return false;
    collect_names(peers, term);
    /* The job's other attributes may stand in for parts of the term. */
    for (guint i = OWN_NAMES; i < peers->names->len; i++) {
        const Expr *part = ad_lookup(job, peers->names->pdata[i]);
        if (part != NULL)
            collect_names(peers, part);
    }
    int key = affinity_key_index(peers->keys, term_key(peers->context->evaluator, job, kind));
    if (key != UNLISTED_KEY)
        peers->used_keys[key * AFFINITY_KINDS + kind] = true;
    return true;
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

static size_t peer_size(const Peers *peers)
{
    return sizeof(JobPeer) + peers->names->len * sizeof(struct PeerValue);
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
    bool is_own = evaluate_alone(evaluator, expr, peer->ad, &value);
    peers->costly[name] = evaluator_steps(evaluator) > FEW_STEPS;
    return is_own && !peers->costly[name] ? range_of(value) : ANY_VALUE;
}

static const RangeTest *range_test_for(Peers *peers, const Ad *job, const Expr *term)
{
    void *test = NULL;
    if (!g_hash_table_lookup_extended(peers->range_tests, term, NULL, &test))
        g_hash_table_insert(peers->range_tests, (void *)term, test = range_test_new(term, peers->names));
    return test != NULL && range_test_suits(test, job) ? test : NULL;
}

static JobPeer *add_peer(Peers *peers, const Ad *job)
{
    JobPeer *peer = g_memdup2(peers->probe, peer_size(peers));
    peer->ad = ad_ref(job);
    peer->index = peers->all->len;
    peer->ranges = g_new(Range, peer->value_count);
    for (uint32_t i = 0; i < peer->value_count; i++) {
        peer->values[i].hash = equality_hash(peer->values[i].expr);
        peer->ranges[i] = attribute_range(peers, peer, i);
    }
    for (AffinityKind kind = 0; kind < AFFINITY_KINDS; kind++) {
        AffinityTerm *term = &peer->terms[kind];
        *term = (AffinityTerm){.expr = job_attribute(job, term_name(kind)), .key = UNLISTED_KEY, .guard = -1};
        if (term->expr == NULL)
            continue;
        term->key = affinity_key_index(peers->keys, term_key(peers->context->evaluator, job, kind));
        find_guard(peers, job, term->expr, term);
        term->ranges = range_test_for(peers, job, term->expr);
    }
    g_ptr_array_add(peers->all, peer);
    g_hash_table_add(peers->distinct, peer);
    return peer;
}

/* `identity` stands for the jobs that are known to be alike whatever a term reads of them. */
static JobPeer *find_peer(Peers *peers, const Ad *job, const Submitter *submitter, const void *identity)
{
    JobPeer *probe = peers->probe;
    bool is_opaque = peers->reads_any_name;
    uint64_t hash = (uintptr_t)submitter;
    for (guint i = 0; i < peers->names->len; i++) {
        const Expr *value = probe->values[i].expr = ad_lookup(job, peers->names->pdata[i]);
        if (value == NULL)
            continue;
        is_opaque |= i >= AFFINITY_KINDS && (expr_traits(value) & (EXPR_READS_NAMES | EXPR_READS_ANY_NAME));
        hash = hash * 31 + expr_hash(value);
    }
    probe->submitter = submitter;
    probe->identity = is_opaque ? identity : NULL;
    probe->hash = (uint32_t)(hash + (uintptr_t)probe->identity);
    JobPeer *peer = g_hash_table_lookup(peers->distinct, probe);
    return peer != NULL ? peer : add_peer(peers, job);
}

JobPeer *peer_of_idle(Peers *peers, const Job *job)
{
    JobPeer **last = &peers->by_autocluster[job->autocluster->index];
    if (*last == NULL || (*last)->submitter != job->submitter)
        *last = find_peer(peers, job->autocluster->ad, job->submitter, job->autocluster);
    return *last;
}

JobPeer *peer_of_running(Peers *peers, const Ad *job, const Submitter *submitter)
{
    return find_peer(peers, job, submitter, job);
}

static void peer_free(void *data)
{
    JobPeer *peer = data;
    ad_unref(peer->ad);
    g_clear_pointer(&peer->runs, g_ptr_array_unref);
    for (AffinityKind kind = 0; kind < AFFINITY_KINDS; kind++)
        g_clear_pointer(&peer->objects[kind], g_ptr_array_unref);
    g_free(peer->ranges);
    g_free(peer);
}

static void note_terms(Peers *peers)
{
    Pool *pool = peers->context->pool;
    for (AffinityKind kind = 0; kind < AFFINITY_KINDS; kind++)
        g_ptr_array_add(peers->names, (void *)term_name(kind));
    for (AffinityKind kind = 0; kind < AFFINITY_KINDS; kind++)
        g_ptr_array_add(peers->names, (void *)term_key_name(kind));
    const GPtrArray *autoclusters = pool_autoclusters(pool), *others = pool_other_jobs(pool);
    for (guint i = 0; i < autoclusters->len; i++)
        for (AffinityKind kind = 0; kind < AFFINITY_KINDS; kind++)
            note_term(peers, ((const Autocluster *)autoclusters->pdata[i])->ad, kind);
    uint32_t repelling = ad_index_count(pool_other_job_index(pool), term_name(ANTI_AFFINITY));
    for (guint i = 0; i < others->len && peers->repelling->len < repelling; i++)
        if (note_term(peers, ((const Job *)others->pdata[i])->ad, ANTI_AFFINITY))
            g_ptr_array_add(peers->repelling, others->pdata[i]);
}

static void list_idle(Peers *peers)
{
    const GPtrArray *submitters = pool_submitters(peers->context->pool);
    for (guint i = 0; i < submitters->len; i++) {
        const Submitter *submitter = submitters->pdata[i];
        for (const JobRun *run = submitter->runs; run < submitter->runs + submitter->run_count; run++) {
            JobPeer *peer = peer_of_idle(peers, run->jobs[0]);
            if (peer->runs == NULL)
                peer->runs = g_ptr_array_new();
            g_ptr_array_add(peer->runs, (void *)run);
        }
    }
}

Peers *peers_new(const RuleContext *context, const GPtrArray *keys)
{
    Pool *pool = context->pool;
    if (!any_autocluster_has(pool, term_name(ANTI_AFFINITY)) &&
        !any_autocluster_has(pool, term_name(AFFINITY)) &&
        ad_index_count(pool_other_job_index(pool), term_name(ANTI_AFFINITY)) == 0)
        return NULL;
    Peers *peers = context_new0(context, Peers, 1);
    *peers = (Peers){
        .context = context,
        .keys = keys,
        .used_keys = context_new0(context, bool, (size_t)keys->len *AFFINITY_KINDS),
        .names = context_list(context, NULL),
        .repelling = context_list(context, NULL),
        .all = context_list(context, peer_free),
        .distinct = context_table(context, hash_peer, equal_peers, NULL, NULL),
        .range_tests =
            context_table(context, expr_table_hash, expr_table_equal, NULL, (GDestroyNotify)range_test_free),
        .by_autocluster = context_new0(context, JobPeer *, pool_autocluster_limit(pool)),
    };
    context_own(context, &peers->runaways, (GDestroyNotify)runaways_clear);
    note_terms(peers);
    peers->by_value = context_new0(context, GHashTable *, peers->names->len);
    peers->costly = context_new0(context, bool, peers->names->len);
    peers->probe = context_own(context, g_malloc0(peer_size(peers)), g_free);
    peers->probe->value_count = peers->names->len;
    list_idle(peers);
    return peers;
}

bool peers_use_key(const Peers *peers, AffinityKind kind, int key)
{
    return peers->used_keys[key * AFFINITY_KINDS + kind];
}

const GPtrArray *peers_all(const Peers *peers)
{
    return peers->all;
}

const GPtrArray *peers_repelling_jobs(const Peers *peers)
{
    return peers->repelling;
}

/* A search asks about one peer many times in a row, as subject and as object, so each of the others
 * remembers its last answer. */
bool peer_evaluate(Peers *peers, JobPeer *subject, AffinityKind kind, JobPeer *object)
{
    if (object->as_object[kind].other == subject)
        return object->as_object[kind].answer;
    if (subject->as_subject[kind].other == object)
        return subject->as_subject[kind].answer;
    Evaluator *evaluator = peers->context->evaluator;
    Scope my = {.ad = subject->ad}, target = {.ad = object->ad};
    evaluator_reset(evaluator);
    evaluator_seed(evaluator, 0);
    const Expr *term = subject->terms[kind].expr;
    bool answer =
        value_is_true(runaways_evaluate(&peers->runaways, expr_hash(term), evaluator, term, &my, &target));
    object->as_object[kind].other = subject;
    subject->as_subject[kind].other = object;
    return object->as_object[kind].answer = subject->as_subject[kind].answer = answer;
}

static const GPtrArray *peers_with_value(Peers *peers, int name, uint32_t hash)
{
    if (peers->by_value[name] == NULL) {
        GHashTable *table = context_table(peers->context, NULL, NULL, NULL, NULL);
        for (guint i = 0; i < peers->all->len; i++) {
            void *key = GUINT_TO_POINTER(((const JobPeer *)peers->all->pdata[i])->values[name].hash);
            GPtrArray *alike = g_hash_table_lookup(table, key);
            if (alike == NULL)
                g_hash_table_insert(table, key, alike = context_list(peers->context, NULL));
            g_ptr_array_add(alike, peers->all->pdata[i]);
        }
        peers->by_value[name] = table;
    }
    return g_hash_table_lookup(peers->by_value[name], GUINT_TO_POINTER(hash));
}

static void add_objects(Peers *peers, JobPeer *subject, AffinityKind kind, const GPtrArray *candidates)
{
    for (guint i = 0; candidates != NULL && i < candidates->len; i++) {
        JobPeer *object = candidates->pdata[i];
        if (kind == ANTI_AFFINITY && (object->runs == NULL || object->submitter == subject->submitter))
            continue;
        if (peer_selects(peers, subject, kind, object))
            g_ptr_array_add(subject->objects[kind], object);
    }
}

const GPtrArray *peer_objects(Peers *peers, JobPeer *subject, AffinityKind kind)
{
    if (subject->objects[kind] != NULL)
        return subject->objects[kind];
    subject->objects[kind] = g_ptr_array_new();
    const AffinityTerm *term = &subject->terms[kind];
    if (term->guard < 0) {
        add_objects(peers, subject, kind, peers->all);
    } else {
        add_objects(peers, subject, kind, peers_with_value(peers, term->guard, term->guard_hash));
        add_objects(peers, subject, kind, peers_with_value(peers, term->guard, 0));
    }
    return subject->objects[kind];
}
