/* In a tree, node 1 is the root, and node n has the children 2n and 2n + 1, each with half of its peers. A
 * node has the ranges of its peers' attributes and the least size of their jobs, so a search passes over it
 * whole. Those bounds grow slack as jobs leave, and a search that finds them so tightens them on its way
 * back.
 *
 * A tree is wrong once jobs come. So a peer that becomes idle, or gets a smaller job, is logged in
 * `arrivals`. One tree has most of that log, and another is made again and again for the rest, until that has
 * cost as much as a tree of it all.
 *
 * Each submitter has a listing of its runs with their peers. Its memo points to that for as long as the pool
 * leaves its queue alone, so an update costs a step for each submitter, and for each run of those that
 * changed. */
#include "negotiator/rules/peer-tree.h"

#include "negotiator/pool/tallies.h"

enum {
    PEERS_PER_LEAF = 8
};

typedef struct {
    double key;
    Size least;
    JobPeer *peer; /* NULL once it has been seen to have no idle job */
} TreeEntry;

typedef struct {
    GArray *entries;
    uint32_t name_count;
    Size *least;   /* by node */
    Range *ranges; /* by node, then name */
    uint64_t tightenings;
} SortedTree;

/* A node and its stretch of the entries. */
typedef struct {
    size_t index;
    guint first, end;
} Node;

static bool is_leaf(Node node)
{
    return node.end - node.first <= PEERS_PER_LEAF;
}

static Node child(Node node, bool second)
{
    guint middle = node.first + (node.end - node.first) / 2;
    return (Node){2 * node.index + second, second ? middle : node.first, second ? node.end : middle};
}

static Range *ranges_at(const SortedTree *tree, Node node)
{
    return &tree->ranges[node.index * tree->name_count];
}

static void take_in(const SortedTree *tree, Node node, Size least, const Range *ranges)
{
    tree->least[node.index] = size_least(tree->least[node.index], least);
    for (uint32_t i = 0; i < tree->name_count; i++)
        ranges_at(tree, node)[i] = range_union(ranges_at(tree, node)[i], ranges[i]);
}

/* From its entries, or from its children. */
static void summarise(const SortedTree *tree, Node node)
{
    tree->least[node.index] = NO_JOBS;
    for (uint32_t i = 0; i < tree->name_count; i++)
        ranges_at(tree, node)[i] = NO_VALUES;
    for (guint i = node.first; is_leaf(node) && i < node.end; i++) {
        const TreeEntry *entry = &g_array_index(tree->entries, TreeEntry, i);
        if (entry->peer != NULL)
            take_in(tree, node, entry->least, entry->peer->ranges);
    }
    for (int second = 0; !is_leaf(node) && second <= 1; second++) {
        Node part = child(node, second);
        take_in(tree, node, tree->least[part.index], ranges_at(tree, part));
    }
}

static void summarise_all(const SortedTree *tree, Node node)
{
    for (int second = 0; !is_leaf(node) && second <= 1; second++)
        summarise_all(tree, child(node, second));
    summarise(tree, node);
}

static int compare_entries(const void *left, const void *right)
{
    const TreeEntry *a = left, *b = right;
    return (a->key > b->key) - (a->key < b->key);
}

/* Has those of the peers that are idle, for as long as they stay so and their `least` does not fall. `name`
 * is the place among the peers' names of the one to sort by, or -1 to sort by memory. */
static SortedTree *sorted_new(JobPeer *const *peers, guint count, int name)
{
    SortedTree *tree = g_new0(SortedTree, 1);
    tree->entries = g_array_sized_new(FALSE, FALSE, sizeof(TreeEntry), count);
    for (guint i = 0; i < count; i++) {
        JobPeer *peer = peers[i];
        if (peer->runs == NULL)
            continue;
        TreeEntry entry = {name >= 0 ? peer->ranges[name].least : peer->least.memory, peer->least, peer};
        tree->name_count = peer->value_count;
        g_array_append_val(tree->entries, entry);
    }
    g_array_sort(tree->entries, compare_entries);
    size_t node_limit = (size_t)2 << g_bit_storage(tree->entries->len / PEERS_PER_LEAF);
    tree->least = g_new(Size, node_limit);
    tree->ranges = g_new(Range, node_limit * MAX(tree->name_count, 1));
    summarise_all(tree, (Node){1, 0, tree->entries->len});
    return tree;
}

static void sorted_free(SortedTree *tree)
{
    g_array_unref(tree->entries);
    g_free(tree->least);
    g_free(tree->ranges);
    g_free(tree);
}

typedef struct {
    SortedTree *tree;
    const JobPeer *subject;
    Size room;
    PeerTest test;
    void *data;
} TreeSearch;

static bool is_too_large(const TreeSearch *search, Size least)
{
    return size_copies(search->room, least) < 1;
}

static bool passes(const TreeSearch *search, TreeEntry *entry)
{
    JobPeer *peer = entry->peer;
    if (peer == NULL || is_too_large(search, entry->least))
        return false;
    if (peer->runs != NULL && !is_too_large(search, peer->least))
        return search->test(peer, search->data);
    entry->least = peer->least;
    entry->peer = peer->runs != NULL ? peer : NULL;
    search->tree->tightenings++;
    return false;
}

static bool any_under(const TreeSearch *search, Node node)
{
    const SortedTree *tree = search->tree;
    const RangeTest *ranges = search->subject->terms[ANTI_AFFINITY].ranges;
    if (is_too_large(search, tree->least[node.index]) ||
        (ranges != NULL && !range_test_may_hold(ranges, search->subject->ranges, ranges_at(tree, node))))
        return false;
    uint64_t tightenings = tree->tightenings;
    bool found =
        !is_leaf(node) && (any_under(search, child(node, false)) || any_under(search, child(node, true)));
    for (guint i = node.first; is_leaf(node) && !found && i < node.end; i++)
        found = passes(search, &g_array_index(tree->entries, TreeEntry, i));
    if (tree->tightenings != tightenings)
        summarise(tree, node);
    return found;
}

/* Accepts NULL. */
static bool sorted_any(SortedTree *tree, const JobPeer *subject, Size room, PeerTest test, void *data)
{
    return tree != NULL &&
           any_under(&(TreeSearch){tree, subject, room, test, data}, (Node){1, 0, tree->entries->len});
}

typedef struct {
    bool is_current;
    uint32_t count;
    PeerRun runs[];
} Listing;

/* Those that are sorted by one name. */
typedef struct {
    SortedTree *earlier, *latest; /* of the arrivals before `split`, and from there to `end` */
    guint split, end;
    size_t spent; /* on `latest`, since `earlier` was made */
} Trees;

struct PeerTree {
    GPtrArray *listings; /* NULL until the first update, since any memos are then another's */
    size_t count;
    GPtrArray *arrivals;
    GHashTable *trees; /* by the name's place, or -1 */
};

static void trees_free(void *data)
{
    Trees *trees = data;
    g_clear_pointer(&trees->earlier, sorted_free);
    g_clear_pointer(&trees->latest, sorted_free);
    g_free(trees);
}

PeerTree *peer_tree_new(void)
{
    PeerTree idle = {.arrivals = g_ptr_array_new(),
                     .trees = g_hash_table_new_full(NULL, NULL, NULL, trees_free)};
    return g_memdup2(&idle, sizeof idle);
}

void peer_tree_free(PeerTree *idle)
{
    g_clear_pointer(&idle->listings, g_ptr_array_unref);
    g_ptr_array_unref(idle->arrivals);
    g_hash_table_unref(idle->trees);
    g_free(idle);
}

/* Returns the listings that are out of date. Adds the submitters that lack one to `changed`. */
static GPtrArray *take_outdated(PeerTree *idle, const Pool *pool, GPtrArray *changed)
{
    const GPtrArray *submitters = pool_submitters(pool);
    for (guint i = 0; i < submitters->len; i++) {
        Listing **kept = *submitter_memo(submitters->pdata[i], MEMO_IDLE_PEERS);
        if (kept != NULL && idle->listings != NULL)
            (*kept)->is_current = true;
        else
            g_ptr_array_add(changed, submitters->pdata[i]);
    }
    if (idle->listings == NULL)
        idle->listings = g_ptr_array_new_with_free_func(g_free);
    GPtrArray *outdated = g_ptr_array_new_with_free_func(g_free);
    for (guint i = idle->listings->len; i-- > 0;) {
        Listing *listing = idle->listings->pdata[i];
        if (!listing->is_current)
            g_ptr_array_add(outdated, g_ptr_array_steal_index_fast(idle->listings, i));
        listing->is_current = false;
    }
    return outdated;
}

static void measure(PeerTree *idle, Evaluator *evaluator, JobPeer *peer)
{
    Size least = NO_JOBS;
    for (const PeerRun *one = peer->runs; one != NULL; one = one->earlier)
        least = size_least(least, job_size(evaluator, one->run->jobs[0]));
    /* A request may be infinite, and its job must still be found. */
    least = size_least(least, (Size){DBL_MAX, DBL_MAX});
    if (!(least.cpus >= peer->least.cpus && least.memory >= peer->least.memory))
        g_ptr_array_add(idle->arrivals, peer);
    peer->least = least;
}

static void list_runs(PeerTree *idle, Evaluator *evaluator, const Submitter *submitter,
                      JobPeer *(*peer_of)(Peers *, const Job *), Peers *peers)
{
    Listing *listing = g_malloc(sizeof *listing + submitter->run_count * sizeof(PeerRun));
    *listing = (Listing){.count = submitter->run_count};
    for (uint32_t i = 0; i < listing->count; i++) {
        JobPeer *peer = peer_of(peers, submitter->runs[i].jobs[0]);
        idle->count += peer->runs == NULL;
        listing->runs[i] = (PeerRun){&submitter->runs[i], peer, peer->runs};
        peer->runs = &listing->runs[i];
    }
    for (const PeerRun *one = listing->runs; one < listing->runs + listing->count; one++)
        if (one->peer->runs == one)
            measure(idle, evaluator, one->peer);
    g_ptr_array_add(idle->listings, listing);
    void **memo = submitter_memo(submitter, MEMO_IDLE_PEERS);
    g_free(*memo);
    *memo = g_memdup2((const void *)&listing, sizeof(Listing *));
}

void peer_tree_update(PeerTree *idle, const RuleContext *context,
                      JobPeer *(*peer_of)(Peers *peers, const Job *job), Peers *peers)
{
    g_autoptr(GPtrArray) changed = g_ptr_array_new();
    g_autoptr(GPtrArray) outdated = take_outdated(idle, context->pool, changed);
    g_autoptr(GPtrArray) were_idle = g_ptr_array_new();
    for (guint i = 0; i < outdated->len; i++) {
        const Listing *listing = outdated->pdata[i];
        for (const PeerRun *one = listing->runs; one < listing->runs + listing->count; one++)
            if (g_steal_pointer(&one->peer->runs) != NULL)
                g_ptr_array_add(were_idle, one->peer);
    }
    idle->count -= were_idle->len;
    for (guint i = 0; i < changed->len; i++)
        list_runs(idle, context->evaluator, changed->pdata[i], peer_of, peers);
    for (guint i = 0; i < were_idle->len; i++) {
        JobPeer *peer = were_idle->pdata[i];
        if (peer->runs == NULL)
            peer->least = NO_JOBS;
    }
}

size_t peer_tree_idle_count(const PeerTree *idle)
{
    return idle->count;
}

size_t peer_tree_arrivals(const PeerTree *idle)
{
    return idle->arrivals->len;
}

static const Trees *trees_by(PeerTree *idle, int name)
{
    Trees *trees = g_hash_table_lookup(idle->trees, GINT_TO_POINTER(name));
    if (trees == NULL)
        g_hash_table_insert(idle->trees, GINT_TO_POINTER(name), trees = g_new0(Trees, 1));
    if (trees->end == idle->arrivals->len)
        return trees;
    JobPeer *const *arrivals = (JobPeer *const *)idle->arrivals->pdata;
    trees->end = idle->arrivals->len;
    trees->spent += trees->end - trees->split;
    g_clear_pointer(&trees->latest, sorted_free);
    if (trees->spent < trees->split) {
        trees->latest = sorted_new(arrivals + trees->split, trees->end - trees->split, name);
    } else {
        g_clear_pointer(&trees->earlier, sorted_free);
        *trees = (Trees){sorted_new(arrivals, trees->end, name), .split = trees->end, .end = trees->end};
    }
    return trees;
}

bool peer_tree_any(PeerTree *idle, const JobPeer *subject, Size room, PeerTest test, void *data)
{
    const RangeTest *ranges = subject->terms[ANTI_AFFINITY].ranges;
    const Trees *trees = trees_by(idle, ranges != NULL ? (int)range_test_main_name(ranges) : -1);
    return sorted_any(trees->earlier, subject, room, test, data) ||
           sorted_any(trees->latest, subject, room, test, data);
}
