#include "negotiator/rules/peers.h"

#include "negotiator/match/runaway.h"
#include "negotiator/pool/clauses.h"
#include "negotiator/rules/support.h"

#include <string.h>

/* Every peer's values begin with the wishes and their keys. */
enum {
    OWN_NAMES = 2 * WISH_COUNT
};

struct Peers {
    const RuleContext *context;
    const GPtrArray *keys;
    bool *used_keys;     /* by key, then kind */
    GPtrArray *names;    /* that the wishes read, on either side; borrowed */
    bool reads_any_name; /* then no two running jobs, and no two autoclusters, are one peer */
    GPtrArray *averse;
    GPtrArray *all;
    GHashTable *distinct;
    Peer **by_autocluster; /* the last one asked for */
    Peer *probe;
    Runaways runaways;     /* a running job cannot be set aside */
    GHashTable **by_value; /* by name, made when needed: arrays of Peer by the hash of their value */
};

const Name *wish_name(WishKind kind)
{
    return kind == WISH_AFFINITY ? NAME("Affinity") : NAME("AntiAffinity");
}

const Name *wish_key_name(WishKind kind)
{
    return kind == WISH_AFFINITY ? NAME("AffinityKey") : NAME("AntiAffinityKey");
}

const char *wish_key(Evaluator *evaluator, const Ad *job, WishKind kind)
{
    if (job_attribute(job, wish_key_name(kind)) == NULL)
        return "Machine";
    return ad_string(evaluator, job, wish_key_name(kind), "not a string");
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

static bool note_wish(Peers *peers, const Ad *job, WishKind kind)
{
    const Expr *wish = job_attribute(job, wish_name(kind));
    if (wish == NULL)
        return false;
    collect_names(peers, wish);
    /* The job's other attributes may stand in for parts of the wish. */
    for (guint i = OWN_NAMES; i < peers->names->len; i++) {
        const Expr *part = ad_lookup(job, peers->names->pdata[i]);
        if (part != NULL)
            collect_names(peers, part);
    }
    int key = affinity_key_index(peers->keys, wish_key(peers->context->evaluator, job, kind));
    if (key != UNLISTED_KEY)
        peers->used_keys[key * WISH_COUNT + kind] = true;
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
static void find_guard(const Peers *peers, const Ad *job, const Expr *expr, Wish *wish)
{
    expr = without_parentheses(expr);
    if (expr_kind(expr) != EXPR_BINARY)
        return;
    Operator op = expr_operator(expr);
    for (size_t side = 0; side < 2 && wish->guard < 0; side++) {
        if (op == OP_AND)
            find_guard(peers, job, expr_child(expr, side), wish);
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
        wish->guard_hash = equality_hash(constant);
        if (wish->guard_hash != 0)
            wish->guard = name_index(peers->names, name);
    }
}

static guint hash_peer(const void *peer)
{
    return ((const Peer *)peer)->hash;
}

static gboolean equal_peers(const void *left, const void *right)
{
    const Peer *a = left, *b = right;
    if (a->submitter != b->submitter || a->identity != b->identity)
        return FALSE;
    for (uint32_t i = 0; i < a->value_count; i++) {
        const Expr *first = a->values[i].expr, *second = b->values[i].expr;
        if (first != second && (first == NULL || second == NULL || !expr_equal(first, second)))
            return FALSE;
    }
    return TRUE;
}

static size_t peer_size(const Peers *peers)
{
    return sizeof(Peer) + peers->names->len * sizeof(struct PeerValue);
}

static Peer *add_peer(Peers *peers, const Ad *job)
{
    Peer *peer = g_memdup2(peers->probe, peer_size(peers));
    peer->ad = ad_ref(job);
    peer->index = peers->all->len;
    for (uint32_t i = 0; i < peer->value_count; i++)
        peer->values[i].hash = equality_hash(peer->values[i].expr);
    for (WishKind kind = 0; kind < WISH_COUNT; kind++) {
        Wish *wish = &peer->wishes[kind];
        *wish = (Wish){.expr = job_attribute(job, wish_name(kind)), .key = UNLISTED_KEY, .guard = -1};
        if (wish->expr == NULL)
            continue;
        wish->key = affinity_key_index(peers->keys, wish_key(peers->context->evaluator, job, kind));
        find_guard(peers, job, wish->expr, wish);
    }
    g_ptr_array_add(peers->all, peer);
    g_hash_table_add(peers->distinct, peer);
    return peer;
}

/* `identity` stands for the jobs that are known to be alike whatever a wish reads of them. */
static Peer *find_peer(Peers *peers, const Ad *job, const Submitter *submitter, const void *identity)
{
    Peer *probe = peers->probe;
    bool is_opaque = peers->reads_any_name;
    uint64_t hash = (uintptr_t)submitter;
    for (guint i = 0; i < peers->names->len; i++) {
        const Expr *value = probe->values[i].expr = ad_lookup(job, peers->names->pdata[i]);
        if (value == NULL)
            continue;
        is_opaque |= i >= WISH_COUNT && (expr_traits(value) & (EXPR_READS_NAMES | EXPR_READS_ANY_NAME));
        hash = hash * 31 + expr_hash(value);
    }
    probe->submitter = submitter;
    probe->identity = is_opaque ? identity : NULL;
    probe->hash = (uint32_t)(hash + (uintptr_t)probe->identity);
    Peer *peer = g_hash_table_lookup(peers->distinct, probe);
    return peer != NULL ? peer : add_peer(peers, job);
}

Peer *peer_of_idle(Peers *peers, const Job *job)
{
    Peer **last = &peers->by_autocluster[job->autocluster->index];
    if (*last == NULL || (*last)->submitter != job->submitter)
        *last = find_peer(peers, job->autocluster->ad, job->submitter, job->autocluster);
    return *last;
}

Peer *peer_of_running(Peers *peers, const Ad *job, const Submitter *submitter)
{
    return find_peer(peers, job, submitter, job);
}

static void peer_free(void *data)
{
    Peer *peer = data;
    ad_unref(peer->ad);
    g_clear_pointer(&peer->runs, g_ptr_array_unref);
    for (WishKind kind = 0; kind < WISH_COUNT; kind++)
        g_clear_pointer(&peer->objects[kind], g_ptr_array_unref);
    g_free(peer);
}

static void note_wishes(Peers *peers)
{
    Pool *pool = peers->context->pool;
    for (WishKind kind = 0; kind < WISH_COUNT; kind++)
        g_ptr_array_add(peers->names, (void *)wish_name(kind));
    for (WishKind kind = 0; kind < WISH_COUNT; kind++)
        g_ptr_array_add(peers->names, (void *)wish_key_name(kind));
    const GPtrArray *autoclusters = pool_autoclusters(pool), *others = pool_other_jobs(pool);
    for (guint i = 0; i < autoclusters->len; i++)
        for (WishKind kind = 0; kind < WISH_COUNT; kind++)
            note_wish(peers, ((const Autocluster *)autoclusters->pdata[i])->ad, kind);
    uint32_t averse = ad_index_count(pool_other_job_index(pool), wish_name(WISH_ANTI_AFFINITY));
    for (guint i = 0; i < others->len && peers->averse->len < averse; i++)
        if (note_wish(peers, ((const Job *)others->pdata[i])->ad, WISH_ANTI_AFFINITY))
            g_ptr_array_add(peers->averse, others->pdata[i]);
}

static void list_idle(Peers *peers)
{
    const GPtrArray *submitters = pool_submitters(peers->context->pool);
    for (guint i = 0; i < submitters->len; i++) {
        const Submitter *submitter = submitters->pdata[i];
        for (const JobRun *run = submitter->runs; run < submitter->runs + submitter->run_count; run++) {
            Peer *peer = peer_of_idle(peers, run->jobs[0]);
            if (peer->runs == NULL)
                peer->runs = g_ptr_array_new();
            g_ptr_array_add(peer->runs, (void *)run);
        }
    }
}

Peers *peers_new(const RuleContext *context, const GPtrArray *keys)
{
    Pool *pool = context->pool;
    if (!any_autocluster_has(pool, wish_name(WISH_ANTI_AFFINITY)) &&
        !any_autocluster_has(pool, wish_name(WISH_AFFINITY)) &&
        ad_index_count(pool_other_job_index(pool), wish_name(WISH_ANTI_AFFINITY)) == 0)
        return NULL;
    Peers *peers = g_new(Peers, 1);
    *peers = (Peers){
        .context = context,
        .keys = keys,
        .used_keys = g_new0(bool, (size_t)keys->len *WISH_COUNT),
        .names = g_ptr_array_new(),
        .averse = g_ptr_array_new(),
        .all = g_ptr_array_new_with_free_func(peer_free),
        .distinct = g_hash_table_new(hash_peer, equal_peers),
        .by_autocluster = g_new0(Peer *, pool_autocluster_limit(pool)),
    };
    note_wishes(peers);
    peers->by_value = g_new0(GHashTable *, peers->names->len);
    peers->probe = g_malloc0(peer_size(peers));
    peers->probe->value_count = peers->names->len;
    list_idle(peers);
    return peers;
}

void peers_free(Peers *peers)
{
    for (guint i = 0; i < peers->names->len; i++)
        g_clear_pointer(&peers->by_value[i], g_hash_table_unref);
    g_free(peers->by_value);
    g_free(peers->probe);
    runaways_clear(&peers->runaways);
    g_free(peers->by_autocluster);
    g_hash_table_unref(peers->distinct);
    g_ptr_array_unref(peers->all);
    g_ptr_array_unref(peers->averse);
    g_ptr_array_unref(peers->names);
    g_free(peers->used_keys);
    g_free(peers);
}

bool peers_use_key(const Peers *peers, WishKind kind, int key)
{
    return peers->used_keys[key * WISH_COUNT + kind];
}

const GPtrArray *peers_running_with_aversion(const Peers *peers)
{
    return peers->averse;
}

/* A search asks about one peer many times in a row, as subject and as object, so each of the others
 * remembers its last answer. */
bool peer_evaluate(Peers *peers, Peer *subject, WishKind kind, Peer *object)
{
    if (object->as_object[kind].other == subject)
        return object->as_object[kind].answer;
    if (subject->as_subject[kind].other == object)
        return subject->as_subject[kind].answer;
    Evaluator *evaluator = peers->context->evaluator;
    Scope my = {.ad = subject->ad}, target = {.ad = object->ad};
    evaluator_reset(evaluator);
    evaluator_seed(evaluator, 0);
    const Expr *wish = subject->wishes[kind].expr;
    bool answer =
        value_is_true(runaways_evaluate(&peers->runaways, expr_hash(wish), evaluator, wish, &my, &target));
    object->as_object[kind].other = subject;
    subject->as_subject[kind].other = object;
    return object->as_object[kind].answer = subject->as_subject[kind].answer = answer;
}

static const GPtrArray *peers_with_value(Peers *peers, int name, uint32_t hash)
{
    if (peers->by_value[name] == NULL) {
        GHashTable *table = g_hash_table_new_full(NULL, NULL, NULL, (GDestroyNotify)g_ptr_array_unref);
        for (guint i = 0; i < peers->all->len; i++) {
            void *key = GUINT_TO_POINTER(((const Peer *)peers->all->pdata[i])->values[name].hash);
            GPtrArray *alike = g_hash_table_lookup(table, key);
            if (alike == NULL)
                g_hash_table_insert(table, key, alike = g_ptr_array_new());
            g_ptr_array_add(alike, peers->all->pdata[i]);
        }
        peers->by_value[name] = table;
    }
    return g_hash_table_lookup(peers->by_value[name], GUINT_TO_POINTER(hash));
}

static void add_objects(Peers *peers, Peer *subject, WishKind kind, const GPtrArray *candidates)
{
    for (guint i = 0; candidates != NULL && i < candidates->len; i++) {
        Peer *object = candidates->pdata[i];
        if (kind == WISH_ANTI_AFFINITY && (object->runs == NULL || object->submitter == subject->submitter))
            continue;
        if (peer_wishes(peers, subject, kind, object))
            g_ptr_array_add(subject->objects[kind], object);
    }
}

const GPtrArray *peer_objects(Peers *peers, Peer *subject, WishKind kind)
{
    if (subject->objects[kind] != NULL)
        return subject->objects[kind];
    subject->objects[kind] = g_ptr_array_new();
    const Wish *wish = &subject->wishes[kind];
    if (wish->guard < 0) {
        add_objects(peers, subject, kind, peers->all);
    } else {
        add_objects(peers, subject, kind, peers_with_value(peers, wish->guard, wish->guard_hash));
        add_objects(peers, subject, kind, peers_with_value(peers, wish->guard, 0));
    }
    return subject->objects[kind];
}
